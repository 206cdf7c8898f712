#include "recording/detach.h"
#include "cli/messages.h"
#include "cli/options.h"

static void say_outcome(pid_t pid, const struct detach_result *result, bool detached)
{
    say_warnings(result->notices);
    if (detached && !result->saved)
        say("Removed memprof's hooks from process %d. There was no recording to save.", pid);
    else if (detached && result->children)
        say("Detached from process %d and %u child%s.", pid, result->children,
            result->children == 1 ? "" : "ren");
    else if (detached)
        say("Detached from process %d.", pid);
    if (result->saved)
        say("The profile is saved in %s", result->saved);
    if (result->saved && detached)
        say("Next: `memprof report %d`.", pid);
}

static struct error *detach(struct invocation *invocation)
{
    pid_t pid;
    TRY(parse_pid(invocation->operands[0], &pid));
    struct detach_request request = {.output = option_text(invocation, "output"),
                                     .ignore_seccomp =
                                         option_text(invocation, "ignore-seccomp") != NULL};
    struct detach_result result;
    struct error *error = recording_detach(pid, &request, &result);
    say_outcome(pid, &result, error == NULL);
    detach_result_clear(&result);
    return error;
}

static const struct command_option detach_options[] = {
    OPTION_OUTPUT("save the profile here instead"),
    {.name = "ignore-seccomp",
     .help = "free memprof's memory although the process's seccomp filter cannot be checked"},
    {0},
};

const struct command detach_command = {
    .name = "detach",
    .summary = "stop recording, restore the process and save the profile",
    .usage = "PID [OPTIONS]",
    .description = "Counts the retained objects once more, stops recording, saves the profile and "
                   "restores the process's code. It also releases the children that --children "
                   "recorded, and cleans up after a memprof that was killed.",
    .options = detach_options,
    .min_operands = 1,
    .max_operands = 1,
    .operands = {COMPLETE_PID},
    .run = detach,
};
