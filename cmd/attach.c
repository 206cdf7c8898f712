#include "cli/attach_options.h"
#include "cli/messages.h"
#include "cli/options.h"
#include "process/tree.h"
#include "recording/attach_when_ready.h"
#include "recording/children.h"
#include "recording/keeper_control.h"
#include "render/figures.h"

static void say_children(const struct recording *recording, unsigned unrecorded)
{
    if (unrecorded)
        say("It has %u forked child%s, such as a cluster's workers, which this does not record. "
            "For them, detach and attach with --children.",
            unrecorded, unrecorded == 1 ? "" : "ren");
    if (!recording->options.children)
        return;
    g_autoptr(GPtrArray) children = store_children(recording);
    unsigned recorded = 0;
    for (guint i = 0; i < children->len; i++) {
        const struct recording *child = children->pdata[i];
        if (child->failure)
            say("memprof: warning: cannot record child %d: %s", child->pid, child->failure);
        recorded += !child->failure;
    }
    say("Also recording %u child%s, and any that it forks later.", recorded,
        recorded == 1 ? "" : "ren");
}

static struct error *attach(struct invocation *invocation)
{
    pid_t pid;
    struct attach_request request;
    TRY(parse_pid(invocation->operands[0], &pid));
    TRY(attach_options_parse(invocation, &request));

    SCOPED(process) process = NULL;
    SCOPED(recording) recording = NULL;
    TRY(attach_when_ready(pid, &request, &process, &recording));
    g_autoptr(GArray) children = process_forked_children(process);
    g_autoptr(GHashTable) handled = g_hash_table_new(NULL, NULL);
    if (request.options.children)
        recording_adopt_children(process, recording, handled);
    /* Printing can block, so release the lock first. */
    process_unlock(process);

    pid = process->pid;
    g_autofree char *command = process_command(pid);
    if (request.duration)
        say("Recording process %d (%s) for %s.", pid, command,
            figure_duration(request.duration).text);
    else
        say("Recording process %d (%s).", pid, command);
    say_children(recording, request.options.children ? 0 : children->len);
    if (keeper_would_be_adopted_by(pid))
        say("As pid 1 it adopts memprof's background process. To avoid that, run memprof straight "
            "from `docker exec` or `kubectl exec`, with no shell.");
    say("Next: `memprof report %d`, and `memprof detach %d` to stop.", pid, pid);
    return NULL;
}

const struct command attach_command = {
    .name = "attach",
    .summary = "start recording a running Ruby process",
    .usage = "PID [OPTIONS]",
    .description =
        "Starts recording what the process allocates, and returns. The process keeps running.",
    .options = attach_options,
    .min_operands = 1,
    .max_operands = 1,
    .operands = {COMPLETE_PID},
    .run = attach,
};
