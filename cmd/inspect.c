#include "views/inspect/inspect.h"
#include "cli/attach_options.h"
#include "cli/messages.h"
#include "cli/options.h"
#include "recording/attach.h"

static struct error *inspect(struct invocation *invocation)
{
    pid_t pid;
    enum report_format format;
    TRY(parse_pid(invocation->operands[0], &pid));
    TRY(option_data_format(invocation, &format));
    struct attach_request request;
    TRY(attach_options_parse(invocation, &request));
    SCOPED(process) process = NULL;
    SCOPED(plan) plan = NULL;
    TRY(process_open(pid, &process));
    TRY(plan_create(process, &plan));

    g_autofree char *command = process_command(process->pid);
    struct inspection inspection = {.plan = plan, .command = command};
    SCOPED(error) obstacle = recording_check_attach(plan, &request, &inspection.seccomp_undecided);
    inspection.obstacle = obstacle;
    TRY(inspect_write(&inspection, format, stdout));
    TRY(flush_output());
    bool attached = areas_recording(plan->areas) != NULL;
    if (format == FORMAT_TEXT && attached)
        say("Next: `memprof report %d`.", process->pid);
    else if (format == FORMAT_TEXT && !obstacle)
        say("Next: `memprof attach %d%s`.", process->pid,
            option_text(invocation, "untested-ruby") ? " --untested-ruby" : "");
    return NULL;
}

static const struct command_option inspect_options[] = {
    OPTION_DATA_FORMAT,
    OPTION_UNTESTED_RUBY,
    {0},
};

const struct command inspect_command = {
    .name = "inspect",
    .summary = "say what attach would find and do, changing nothing",
    .usage = "PID [OPTIONS]",
    .description =
        "Shows the process's Ruby, how it is linked, the debug data found, the places that would "
        "be hooked, and whether attach would work. It does not change the process, and stops a "
        "thread only to read a seccomp filter.",
    .options = inspect_options,
    .min_operands = 1,
    .max_operands = 1,
    .operands = {COMPLETE_PID},
    .run = inspect,
};
