#include "views/list/list.h"
#include "cli/messages.h"
#include "cli/options.h"
#include "process/permission.h"

static void suggest_next(const GArray *processes, const GArray *recordings)
{
    const struct ruby_process *first = (const void *)processes->data;
    if (processes->len == 1)
        say("Next: `memprof %s %d`.", first->attached ? "report" : "attach", first->pid);
    else if (processes->len > 1)
        say("Next: `memprof attach PID`%s.", recordings->len ? ", or `memprof report PID`" : "");
    else if (recordings->len)
        say("Next: `memprof report PID`.");
    else
        say("Next: start a Ruby program, or record one with `memprof run -- COMMAND`.");
}

static struct error *list(struct invocation *invocation)
{
    enum report_format format;
    TRY(option_data_format(invocation, &format));
    unsigned denied;
    g_autoptr(GArray) processes = list_processes(&denied);
    g_autoptr(GArray) recordings = list_recordings();
    TRY(list_write(processes, recordings, format, stdout));
    TRY(flush_output());
    if (denied)
        say("You may not trace %u other process%s that may be Ruby; try sudo%s.", denied,
            denied == 1 ? "" : "es",
            yama_needs_consent() ? ", or start your own with `memprof allow -- COMMAND`" : "");
    /* With none of the user's own, the process that is wanted is likely among the others. */
    if (format == FORMAT_TEXT && (processes->len || !denied))
        suggest_next(processes, recordings);
    return NULL;
}

static const struct command_option list_options[] = {
    OPTION_DATA_FORMAT,
    {0},
};

const struct command list_command = {
    .name = "list",
    .summary = "show the Ruby processes that can be attached, and the recordings",
    .usage = "[OPTIONS]",
    .description = "Shows the Ruby processes that you can attach to, and your recordings.",
    .options = list_options,
    .run = list,
};
