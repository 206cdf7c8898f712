#include "recording/listing.h"

#include "base/log.h"
#include "inject/plan.h"
#include "process/tree.h"
#include "recording/live.h"
#include "recording/reading.h"

static void ruby_process_clear(void *process)
{
    g_free(((struct ruby_process *)process)->command);
}

/* Without the right to trace a process, only its name can be seen. */
static bool is_named_like_ruby(pid_t pid)
{
    static const char *const names[] = {"ruby", "puma", "unicorn", "sidekiq", "bundle", "rails"};
    g_autofree char *command = process_command(pid);
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        if (g_str_has_prefix(command, names[i]))
            return true;
    }
    return false;
}

bool process_may_be_ruby(pid_t pid)
{
    return ruby_is_likely(pid) || is_named_like_ruby(pid);
}

GArray *list_processes(unsigned *denied)
{
    GArray *found = g_array_new(FALSE, FALSE, sizeof(struct ruby_process));
    g_array_set_clear_func(found, ruby_process_clear);
    g_autoptr(GArray) pids = processes_all();
    *denied = 0;
    for (guint i = 0; i < pids->len; i++) {
        pid_t pid = g_array_index(pids, pid_t, i);
        if (!process_may_be_ruby(pid))
            continue;
        SCOPED(process) process = NULL;
        SCOPED(plan) plan = NULL;
        SCOPED(error) error = process_open(pid, &process);
        *denied += error && error->kind == ERROR_FAILED;
        if (!error)
            error = plan_create(process, &plan);
        if (error) {
            log_debug("not listing process %d: %s", pid, error->message);
            continue;
        }
        struct ruby_process entry = {.pid = pid,
                                     .command = process_title(pid),
                                     .rss_bytes = process_resident_bytes(pid),
                                     .attached = areas_recording(plan->areas) != NULL};
        g_strlcpy(entry.version, plan->vm->version, sizeof(entry.version));
        g_array_append_val(found, entry);
    }
    return found;
}

static void summary_clear(void *pointer)
{
    struct recording_summary *summary = pointer;
    recording_destroy(summary->recording);
    process_profile_destroy(summary->saved);
}

/* A file can still say "attached" when its keeper has died. */
static enum recording_state present_state(const struct recording *recording,
                                          enum recording_state saved)
{
    if (saved != STATE_ATTACHED)
        return saved;
    if (!recording_target_exists(recording))
        return STATE_EXITED;
    SCOPED(process) process = NULL;
    SCOPED(live) live = NULL;
    if (!log_if_error(process_open(recording->pid, &process), "opening a recorded process") ||
        !log_if_error(live_find(process, &live), "finding the recording of process %d",
                      recording->pid))
        return saved;
    return live && live->source.id == recording->id && live_state(live) == LIVE_RECORDING
               ? STATE_ATTACHED
               : STATE_DETACHED;
}

GArray *list_recordings(void)
{
    GArray *found = g_array_new(FALSE, FALSE, sizeof(struct recording_summary));
    g_array_set_clear_func(found, summary_clear);
    g_autoptr(GPtrArray) recordings = store_list();
    while (recordings->len) {
        SCOPED(recording) recording = g_ptr_array_steal_index(recordings, 0);
        struct recording_summary summary = {.saved = recording_saved_if_any(recording)};
        if (!summary.saved)
            continue;
        SCOPED(recording) master = recording->master ? store_load(recording->master) : NULL;
        summary.master_pid = master ? master->pid : 0;
        summary.state = present_state(recording, summary.saved->state);
        summary.recording = g_steal_pointer(&recording);
        g_array_append_val(found, summary);
    }
    return found;
}
