#include "recording/reset.h"
#include "base/sentences.h"
#include "cli/messages.h"
#include "cli/options.h"

static struct error *reset(struct invocation *invocation)
{
    pid_t pid;
    TRY(parse_pid(invocation->operands[0], &pid));
    g_autoptr(GPtrArray) notices = sentences_create();
    TRY(recording_reset(pid, notices));
    say_warnings(notices);
    say("The recording of process %d starts again from zero.", pid);
    say("Next: `memprof report %d`.", pid);
    return NULL;
}

const struct command reset_command = {
    .name = "reset",
    .summary = "zero a live recording",
    .usage = "PID",
    .description = "Zeroes the recording, and those of its children: use it once the application "
                   "has warmed up. Objects from before no longer count as retained. If memprof's "
                   "tables have grown, it stops the process for a moment to free them.",
    .min_operands = 1,
    .max_operands = 1,
    .operands = {COMPLETE_PID},
    .run = reset,
};
