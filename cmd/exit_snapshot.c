/*
 * The helper of `run --gc`. It is a process of its own so that `run` goes on supervising, and so
 * that it can give up for lack of memory, which `run` must not.
 */
#include "base/sentences.h"
#include "cli/heap_options.h"
#include "cli/messages.h"
#include "cli/options.h"
#include "recording/exit_wait.h"
#include "recording/reading.h"
#include "run/exit_snapshots.h"

#define EXIT_TIMEOUT SECONDS(60)

static struct error *save_what_gc_keeps(struct live *live, const struct snapshot_options *options)
{
    SCOPED(recording) recording = store_load_for(live->process, live->source.id);
    if (!recording)
        return error_create("its recording is not in the state folder");
    g_autoptr(GPtrArray) warnings = sentences_create();
    TRY(snapshot_count_reachable(live, options, warnings));
    if (!exit_wait_has_begun(live))
        return error_create("it did not wait for the snapshot");
    TRY(process_lock(live->process, LOCK_TIMEOUT));
    live_stop_tracers(live);
    SCOPED(process_profile) earlier = recording_saved_outline(recording);
    struct process_profile *profile;
    TRY(recording_profile(live, earlier, &profile));
    profile->state = STATE_EXITED;
    /* The process has done nothing since the snapshot began. */
    profile->retained_at = profile->duration;
    SCOPED(error) diverted = NULL;
    TRY(recording_save_final(recording, profile, &diverted));
    say_warnings(warnings);
    return NULL;
}

static struct error *take_exit_snapshot(struct invocation *invocation)
{
    pid_t pid;
    SCOPED(process) process = NULL;
    SCOPED(live) live = NULL;
    TRY(parse_pid(invocation->operands[0], &pid));
    TRY(process_open(pid, &process));
    TRY(live_find(process, &live));
    if (!live || !exit_wait_has_begun(live))
        return error_create("process %d is not waiting at its exit", pid);
    struct snapshot_options options = snapshot_options_of(invocation);
    options.without_names = options.may_pause = true;
    options.paused = NULL;
    TRY(error_wrap(save_what_gc_keeps(live, &options), "--gc failed for process %d", pid));

    /* The lock keeps a checkpoint from replacing the profile before the process is gone. */
    exit_wait_release(live);
    uint64_t deadline = clock_monotonic() + EXIT_TIMEOUT;
    while (live_state(live) == LIVE_RECORDING && clock_monotonic() < deadline)
        clock_sleep(MILLISECONDS(2));
    return NULL;
}

const struct command exit_snapshot_command = {
    .name = EXIT_SNAPSHOT_COMMAND,
    .usage = "PID",
    .description = "Takes the snapshot of an exiting process. `memprof run --gc` starts it.",
    .options = override_options,
    .min_operands = 1,
    .max_operands = 1,
    .run = take_exit_snapshot,
};
