#include "run/recordings.h"

#include <inttypes.h>

#include "base/log.h"
#include "base/sentences.h"
#include "cli/messages.h"
#include "inject/ptracer.h"
#include "process/room.h"
#include "profile/profile_file.h"
#include "recording/keeper_control.h"
#include "recording/reading.h"

/* The memory needed to find the allocators. DWARF is read by a child, which has its own limit. */
#define ANALYSIS_BYTES MEBIBYTES(8)

/* The last Ruby gets the output file, so an earlier one's profile moves to the state folder. */
static void move_to_state_folder(struct recording *previous)
{
    SCOPED(process_profile) saved = recording_saved_if_any(previous);
    if (!saved)
        return;
    recording_set_output(previous, NULL);
    if (log_if_error(recording_save_checkpoint(previous, saved), "moving the earlier profile"))
        log_if_error(store_save(previous), "noting where the earlier profile is");
}

static void retire_main(struct run_recordings *run)
{
    struct recording *previous = g_steal_pointer(&run->main);
    if (!previous)
        return;
    if (previous->pid == run->program) {
        keeper_await_end(previous);
        if (run->request.output)
            move_to_state_folder(previous);
    }
    if (!run->former_mains)
        run->former_mains = g_ptr_array_new_with_free_func((GDestroyNotify)recording_destroy);
    g_ptr_array_add(run->former_mains, previous);
}

/*
 * `run` cannot give up as other commands do, nor offer itself to the OOM killer: whoever started it
 * would take that for the end of the program. So it looks before it starts on the analysis.
 */
static struct error *check_room(void)
{
    struct room room = process_room(NULL);
    if (room.bytes < ANALYSIS_BYTES + room_reserve(&room))
        return error_create("only %" PRIu64 " MiB of memory is free %s; raise the limit",
                            room.bytes >> 20, room.where);
    return room_check_tasks(NULL, 1, SPARE_TASKS, "a recording");
}

struct error *run_record(struct run_recordings *run, pid_t pid, bool is_late)
{
    bool is_program = pid == run->program;
    SCOPED(process) process = NULL;
    SCOPED(plan) plan = NULL;
    struct error *error = process_open(pid, &process);
    /* A descendant that cannot even be opened is a privileged or a 32-bit program. */
    if (error && !is_program)
        error->kind = ERROR_NOT_RUBY;
    TRY(error);
    process->stopped_by_caller = true;
    TRY(plan_create(process, &plan));
    if (is_program)
        retire_main(run);
    TRY(check_room());
    struct attach_request request = run->request;
    request.unobserved_since = is_late ? process->started : 0;
    if (!is_program) {
        request.output = NULL;
        request.master = run->main ? run->main->id : 0;
    }
    TRY(inject_ptracer(plan, request.options.ignore_seccomp));
    SCOPED(recording) recording = NULL;
    TRY(recording_attach_planned(plan, &request, &recording));
    run->request.options.deadline = recording->options.deadline;
    if (!run->main)
        run->main = g_steal_pointer(&recording);
    return NULL;
}

static void hand_to_main(const struct run_recordings *run, struct recording *recording)
{
    recording->master = run->main->id;
    log_if_error(store_save(recording), "adding process %d to the profile", recording->pid);
}

/* The descendants all belong to the last main recording. The program's earlier Rubies do not. */
static void adopt_descendants(const struct run_recordings *run)
{
    for (guint i = 0; run->former_mains && i < run->former_mains->len; i++) {
        const struct recording *former = run->former_mains->pdata[i];
        g_autoptr(GPtrArray) children = store_children(former);
        for (guint j = 0; j < children->len; j++)
            hand_to_main(run, children->pdata[j]);
        SCOPED(recording) stand_in = former->pid == run->program ? NULL : store_load(former->id);
        if (stand_in)
            hand_to_main(run, stand_in);
    }
}

static void warn_of_garbage(const struct profile *profile)
{
    for (guint i = 0; i < profile->processes->len; i++) {
        const struct process_profile *process = profile->processes->pdata[i];
        if (!process->after_gc)
            say("memprof: warning: --gc has no snapshot of process %d, since %s", process->pid,
                process->state == STATE_EXITED
                    ? "it failed, or Ruby did not shut down, as after exit!, exec or a crash"
                    : "it was not recorded until its exit");
    }
}

/* A keeper saves only the children that were there when its own process ended. */
static struct error *complete_profile(const struct run_recordings *run, const char *path,
                                      bool wants_gc)
{
    adopt_descendants(run);
    SCOPED(profile) profile = NULL;
    g_autoptr(GPtrArray) notices = sentences_create();
    TRY(recording_read(run->main->pid, NULL, &profile, notices));
    say_warnings(notices);
    if (wants_gc)
        warn_of_garbage(profile);
    return run->request.options.children ? profile_save(profile, path) : NULL;
}

static void say_outcome(const struct run_recordings *run, bool wants_gc)
{
    if (run->main->pid == run->program || !recording_target_exists(run->main))
        keeper_await_end(run->main);
    SCOPED(recording) latest = store_load(run->main->id);
    const char *path = (latest ? latest : run->main)->output;
    if (run->main->pid != run->program && run->request.output)
        path = run->request.output;
    SCOPED(error)
    error =
        run->request.options.children || wants_gc ? complete_profile(run, path, wants_gc) : NULL;
    if (error)
        say("memprof: warning: the profile in %s may be incomplete: %s", path, error->message);
    else
        say("memprof: the profile is saved in %s", path);
    g_autofree char *operand =
        run->request.output ? shell_file(path) : g_strdup_printf("%d", run->main->pid);
    say("memprof: next: `memprof report %s`", operand);
}

void run_recordings_finish(struct run_recordings *run, const char *command, bool wants_gc)
{
    if (run->main)
        say_outcome(run, wants_gc);
    else if (!run->failed && run->request.options.children)
        say("memprof: warning: nothing was recorded, since %s never started Ruby", command);
    else if (!run->failed)
        say("memprof: warning: nothing was recorded, since %s never became Ruby. If it starts Ruby "
            "as a child, add --children",
            command);
    g_clear_pointer(&run->main, recording_destroy);
    g_clear_pointer(&run->former_mains, g_ptr_array_unref);
}
