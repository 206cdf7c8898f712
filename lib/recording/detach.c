#include "recording/detach.h"

#include <inttypes.h>

#include "base/fault.h"
#include "base/file.h"
#include "base/log.h"
#include "base/sentences.h"
#include "base/signals.h"
#include "inject/uninstall.h"
#include "recording/live.h"
#include "recording/reading.h"

static struct error *detach_process(struct process *process, const struct detach_request *request,
                                    struct detach_result *result);

void detach_result_clear(struct detach_result *result)
{
    g_free(result->saved);
    if (result->notices)
        g_ptr_array_unref(result->notices);
}

static struct error *uninstall(struct process *process, struct removal *removal,
                               struct detach_result *result)
{
    TRY(inject_uninstall(process, removal));
    if (removal->memory_stays)
        sentences_add(
            result->notices,
            "the seccomp filter of process %d might not allow mmap, so memprof's memory stays in "
            "it; if it does, `memprof detach --ignore-seccomp %d` frees that",
            process->pid, process->pid);
    return NULL;
}

static struct error *detach_child(const struct recording *child, struct detach_result *result)
{
    SCOPED(process) process = NULL;
    TRY(process_open(child->pid, &process));
    struct detach_result own = {.notices = result->notices};
    struct error *error =
        detach_process(process, &(struct detach_request){.only_id = child->id}, &own);
    result->children += own.saved != NULL;
    g_free(own.saved);
    return error;
}

/* A child that is still recording can add children of its own, so list them until none is new. */
static void detach_children(const struct recording *master, struct detach_result *result)
{
    g_autoptr(GHashTable) done = g_hash_table_new(NULL, NULL);
    for (bool found_new = true; found_new;) {
        found_new = false;
        g_autoptr(GPtrArray) children = store_children(master);
        for (guint i = 0; i < children->len; i++) {
            const struct recording *child = children->pdata[i];
            if (!g_hash_table_add(done, (void *)child->id) || !recording_target_exists(child))
                continue;
            found_new = true;
            SCOPED(error) error = detach_child(child, result);
            if (error && error->kind != ERROR_GONE)
                sentences_add(result->notices, "child %d: %s", child->pid, error->message);
        }
    }
}

/* The state folder may be gone, or be another user's. */
static struct recording *recording_for(const struct live *live)
{
    struct recording *recording = store_load_for(live->process, live->source.id);
    if (recording)
        return recording;
    /* The id comes from the target, and must not make it replace another process's recording. */
    SCOPED(recording) taken = store_load(live->source.id);
    log_debug("the state folder does not have recording %" PRIx64 ", so it is added",
              live->source.id);
    recording = recording_create(live->process, taken ? store_new_id() : live->source.id, NULL);
    recording->options.max_memory = live->source.max_memory;
    return recording;
}

static struct error *read_last_counts(const struct live *live, const struct recording *recording,
                                      struct process_profile **ended, struct detach_result *result)
{
    SCOPED(process_profile) earlier = recording_saved_outline(recording);
    /* An interrupted detach, or the keeper, has saved the final profile with a better census. */
    if (earlier && earlier->state != STATE_ATTACHED) {
        *ended = recording_saved_if_any(recording);
        if (*ended)
            return NULL;
    }
    SCOPED(error) error = recording_profile(live, earlier, ended);
    if (!error || error->kind == ERROR_GONE)
        return g_steal_pointer(&error);
    sentences_add(result->notices, "%s", error->message);
    *ended = recording_saved_if_any(recording);
    if (*ended) {
        (*ended)->state = STATE_DETACHED;
        (*ended)->incomplete = true;
    }
    return NULL;
}

static struct error *save(struct recording *recording, struct process_profile *ended,
                          struct detach_result *result)
{
    log_if_error(store_create_folder(), "creating the state folder");
    SCOPED(error) diverted = NULL;
    TRY(recording_save_final(recording, ended, &diverted));
    log_if_error(store_save(recording), "noting where the profile is");
    if (diverted)
        sentences_add(result->notices, "%s; the profile is in the state folder instead",
                      diverted->message);
    result->saved = g_strdup(recording->output);
    return NULL;
}

/* A file that the user named is theirs to remove. */
static void remove_stale_checkpoint(const struct recording *recording, const char *former_output)
{
    g_autofree char *in_state_folder = store_default_output(recording);
    if (g_str_equal(former_output, in_state_folder) &&
        !g_str_equal(former_output, recording->output))
        unlink(former_output);
}

static struct error *end_recording(struct live *live, const struct detach_request *request,
                                   struct detach_result *result)
{
    struct process *process = live->process;
    SCOPED(recording) recording = recording_for(live);
    SCOPED(process_profile) ended = NULL;
    live_stop_tracers(live);
    TRY(area_close_gate(process, live->area.address));
    TRY(read_last_counts(live, recording, &ended, result));
    g_autofree char *former_output = g_strdup(recording->output);
    if (request->output)
        recording_set_output(recording, request->output);

    detach_children(recording, result);
    /* The tables are freed only once the profile is saved. */
    SCOPED(error) unsaved = ended ? save(recording, g_steal_pointer(&ended), result) : NULL;
    if (result->saved)
        remove_stale_checkpoint(recording, former_output);
    fault_step();
    struct removal removal = {.keep_recording = unsaved != NULL,
                              .ignore_seccomp =
                                  request->ignore_seccomp || recording->options.ignore_seccomp};
    SCOPED(error) stuck = uninstall(process, &removal, result);
    if (unsaved)
        return error_create("%s. Recording has stopped, and its counts are still in the process: "
                            "save them with `memprof detach %d -o FILE`",
                            unsaved->message, process->pid);
    if (stuck && stuck->kind != ERROR_GONE)
        return error_create("%s. Recording has stopped, but idle hooks remain until "
                            "`memprof detach %d` succeeds",
                            stuck->message, process->pid);

    /* The saved profile could not yet know about the pause that came after it. */
    SCOPED(process_profile) saved = result->saved ? recording_saved_if_any(recording) : NULL;
    if (saved && removal.pause > saved->pause) {
        saved->pause = removal.pause;
        SCOPED(error) diverted = NULL;
        log_if_error(recording_save_final(recording, g_steal_pointer(&saved), &diverted),
                     "adding the last pause to the profile");
    }
    return NULL;
}

/* Ctrl-C part way would leave hooks behind, and Ctrl-Z or a blocked log would hold the lock. */
static struct error *end_recording_undisturbed(struct live *live,
                                               const struct detach_request *request,
                                               struct detach_result *result)
{
    live_count_retained(live);
    log_debug("ending recording %" PRIx64 " of process %d", live->source.id, live->process->pid);
    sigset_t before = signals_block_all();
    log_defer();
    struct error *error = end_recording(live, request, result);
    process_unlock(live->process);
    signals_restore(&before);
    log_resume();
    return error;
}

static struct error *detach_process(struct process *process, const struct detach_request *request,
                                    struct detach_result *result)
{
    uint64_t only_id = request->only_id;
    TRY(process_lock(process, LOCK_TIMEOUT));
    SCOPED(live) live = NULL;
    /* Another version's recording cannot be read here; its own keeper saves it. */
    log_if_error(live_find(process, &live), "finding the recording to save");
    if (live && only_id && only_id != live->source.id)
        return NULL;
    if (live)
        return end_recording_undisturbed(live, request, result);

    struct removal removal = {.ignore_seccomp = request->ignore_seccomp};
    TRY(uninstall(process, &removal, result));
    if (removal.found_something || only_id)
        return NULL;
    return error_create("process %d is not attached; `memprof list` shows the recordings",
                        process->pid);
}

struct error *recording_detach(pid_t pid, const struct detach_request *request,
                               struct detach_result *result)
{
    *result = (struct detach_result){.notices = sentences_create()};
    if (request->output)
        TRY(file_check_replaceable(request->output));
    SCOPED(process) process = NULL;
    SCOPED(error) error = process_open(pid, &process);
    if (!error)
        error = detach_process(process, request, result);
    SCOPED(recording) recording = error && error->kind == ERROR_GONE ? store_latest(pid) : NULL;
    if (!recording)
        return g_steal_pointer(&error);

    /* Its children may have outlived it, as a daemon does. */
    detach_children(recording, result);
    SCOPED(process_profile) saved = result->children ? recording_saved_if_any(recording) : NULL;
    if (saved)
        return save(recording, g_steal_pointer(&saved), result);
    return error_of_kind(ERROR_GONE,
                         "process %d has exited, so there is nothing to detach; `memprof report "
                         "%d` shows what was recorded",
                         pid, pid);
}

struct error *recording_detach_by_id(pid_t pid, uint64_t id)
{
    struct detach_result result;
    struct error *error = recording_detach(pid, &(struct detach_request){.only_id = id}, &result);
    detach_result_clear(&result);
    return error;
}
