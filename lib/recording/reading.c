#include "recording/reading.h"

#include <inttypes.h>
#include <malloc.h>

#include "base/log.h"
#include "base/numbers.h"
#include "base/sentences.h"
#include "profile/profile_file.h"
#include "recording/ending.h"
#include "recording/identity.h"
#include "recording/keeper_control.h"
#include "recording/live.h"
#include "recording/timeline_points.h"

#define READ_ATTEMPTS 5
#define MMAP_THRESHOLD (256 << 10)

/* glibc raises its mmap threshold over time, and freed arrays in its heap would stay resident. */
static void map_large_arrays(void)
{
    mallopt(M_MMAP_THRESHOLD, MMAP_THRESHOLD);
}

/* The recording's own process in its file, as last saved. */
static struct error *recording_load_saved(const struct recording *recording, enum profile_part part,
                                          struct process_profile **saved)
{
    map_large_arrays();
    SCOPED(profile) profile = NULL;
    TRY(profile_load_part(recording->output, part, &profile));
    const struct process_profile *first = profile->processes->pdata[0];
    if (first->pid != recording->pid)
        return error_create("the profile of process %d in %s has been replaced by another",
                            recording->pid, recording->output);
    *saved = g_ptr_array_steal_index(profile->processes, 0);
    return NULL;
}

struct process_profile *recording_saved_if_any(const struct recording *recording)
{
    struct process_profile *saved = NULL;
    if (recording)
        log_if_error(recording_load_saved(recording, PROFILE_FIRST_PROCESS, &saved),
                     "reading the saved profile");
    return saved;
}

struct process_profile *recording_saved_outline(const struct recording *recording)
{
    SCOPED(process_profile) saved = NULL;
    if (recording)
        log_if_error(recording_load_saved(recording, PROFILE_OUTLINE, &saved),
                     "reading the saved timeline");
    return saved ? timeline_outline(saved) : NULL;
}

struct error *recording_profile(const struct live *live, const struct process_profile *earlier,
                                struct process_profile **result)
{
    map_large_arrays();
    TRY(live_profile(live, earlier, result));
    struct process_profile *profile = *result;
    process_profile_drop_name_index(profile);
    if (!live->process)
        return NULL;
    profile->identity = identity_of(live->process->pid, live->process->started);
    const struct vm_api *api = &live->area.control.config.vm.api;
    if (profile->unchecked_reason == UNCHECKED_TOO_EARLY && live->area.address && !api->gc_stat &&
        !api->os_allocated_objects)
        profile->unchecked_reason = UNCHECKED_NO_COUNT;
    return NULL;
}

static void identify(struct process_profile *profile, const struct recording *recording)
{
    profile->is_child = recording->master != 0;
    if (recording->this_boot)
        profile->identity = identity_of(recording->pid, recording->started);
}

static struct error *count_and_read(struct live *live, const struct process_profile *earlier,
                                    const struct counter *counter, struct process_profile **profile,
                                    GPtrArray *notices)
{
    map_large_arrays();
    for (int attempt = 1;; attempt++) {
        /* The peak includes garbage, so it needs this count even if another takes its place. */
        if (live_count_retained(live) && counter) {
            g_clear_pointer(&live->with_garbage, census_destroy);
            live->with_garbage = g_steal_pointer(&live->census);
        }
        if (counter)
            TRY(counter->count(live, counter->context, notices));
        if (live->with_garbage && live->census)
            census_move_buffers_like(live->census, live->with_garbage);
        SCOPED(error) error = recording_profile(live, earlier, profile);
        if (!error || error->kind != ERROR_AGAIN || attempt == READ_ATTEMPTS)
            return g_steal_pointer(&error);
        log_debug("reading the tables again: %s", error->message);
    }
}

/* Leaves `*profile` NULL if the recording ended meanwhile. */
static struct error *read_live(struct live *live, const struct recording *recording,
                               const struct counter *counter, struct process_profile **profile,
                               GPtrArray *notices)
{
    SCOPED(process_profile) earlier = recording_saved_outline(recording);
    SCOPED(process_profile) read = NULL;
    SCOPED(error) error = count_and_read(live, earlier, counter, &read, notices);
    if (live_state(live) != LIVE_RECORDING)
        return NULL;
    *profile = g_steal_pointer(&read);
    return g_steal_pointer(&error);
}

static bool is_saved_to_its_end(const struct recording *recording)
{
    SCOPED(process_profile) saved = recording_saved_outline(recording);
    return saved && saved->state != STATE_ATTACHED;
}

static struct error *read_ended(const struct recording *recording, bool target_lives,
                                struct process_profile **profile)
{
    if (!is_saved_to_its_end(recording))
        keeper_await_end(recording);
    /* The keeper may have had to save somewhere else. */
    SCOPED(recording) latest = store_load(recording->id);
    TRY(recording_load_saved(latest ? latest : recording, PROFILE_FIRST_PROCESS, profile));
    if ((*profile)->state == STATE_ATTACHED) {
        (*profile)->state = target_lives ? STATE_DETACHED : STATE_EXITED;
        (*profile)->incomplete = true;
        if (!target_lives) {
            struct ending ending = recording_target_exists(recording)
                                       ? (struct ending){.by = ENDED_BY_UNKNOWN}
                                       : ending_without_keeper(recording);
            (*profile)->ended_by = ending.by;
            (*profile)->signal = ending.signal;
        }
    }
    return NULL;
}

/* An exec keeps the pid and the start time, but no area outlasts it. */
static bool runs_recorded_program(struct process *process)
{
    g_autoptr(GArray) areas = NULL;
    return process && succeeded(areas_read(process, &areas)) && areas->len > 0;
}

static struct error *read_recording(const struct recording *recording,
                                    const struct counter *counter, struct process_profile **profile,
                                    GPtrArray *notices)
{
    SCOPED(process) process = NULL;
    SCOPED(live) live = NULL;
    if (recording_target_exists(recording)) {
        SCOPED(error) error = process_open(recording->pid, &process);
        if (!error)
            error = live_find(process, &live);
        if (error && error->kind == ERROR_FAILED && recording_target_exists(recording) &&
            !is_saved_to_its_end(recording))
            return error_wrap(g_steal_pointer(&error),
                              "only the last checkpoint can be read, with `memprof report %s`",
                              recording->output);
    }
    *profile = NULL;
    if (live && live->source.id == recording->id)
        TRY(read_live(live, recording, counter, profile, notices));
    bool is_live = *profile != NULL;
    log_debug("recording %" PRIx64 " of process %d is read from %s", recording->id, recording->pid,
              is_live ? "the process" : recording->output);
    if (!is_live)
        TRY(read_ended(recording, runs_recorded_program(process), profile));
    identify(*profile, recording);
    if (!is_live || !notices || recording_keeper_exists(recording))
        return NULL;
    if (id_is_of_watch(recording->id))
        sentences_add(notices,
                      "the `memprof watch` of process %d is gone, so "
                      "nothing is saved until one is started again",
                      recording->pid);
    else
        sentences_add(notices,
                      "the keeper of process %d is gone, so nothing is saved until "
                      "`memprof detach %d`, and --duration and --children have "
                      "lapsed",
                      recording->pid, recording->pid);
    return NULL;
}

/* A child that is missing from the totals still gets a row, with all its time unobserved. */
static struct process_profile *unrecorded_child(const struct recording *child,
                                                const struct process_profile *master)
{
    struct process_profile *profile = process_profile_create_missing();
    uint64_t end = master->started_at + master->duration;
    profile->pid = child->pid;
    profile->is_child = true;
    profile->started_at = child->created_at;
    profile->sample = master->sample;
    profile->stacks = master->stacks;
    profile->unobserved = rise(child->created_at, end);
    return profile;
}

/* A child that is dying, or that `counter` fails on, still has its allocations to give. */
static struct error *read_child(const struct recording *child, const struct counter *counter,
                                struct process_profile **profile, GPtrArray *notices)
{
    if (child->failure)
        return error_create("%s", child->failure);
    SCOPED(error) error = read_recording(child, counter, profile, notices);
    if (!error)
        return NULL;
    log_debug("reading child %d again: %s", child->pid, error->message);
    TRY(read_recording(child, NULL, profile, notices));
    if (counter && notices && (*profile)->state == STATE_ATTACHED)
        sentences_add(notices, "child %d could not be measured: %s", child->pid, error->message);
    return NULL;
}

/* With --gc, counts that include garbage or are of a dead process must stay out of the totals. */
static void leave_out_unmeasured(const struct profile *profile)
{
    bool any_measured = false;
    for (guint i = 0; i < profile->processes->len; i++)
        any_measured |= ((const struct process_profile *)profile->processes->pdata[i])->after_gc;
    for (guint i = 0; any_measured && i < profile->processes->len; i++) {
        struct process_profile *process = profile->processes->pdata[i];
        if (process->after_gc || process_profile_is_missing(process))
            continue;
        process->left_out_of_gc = true;
        process->retained_known = false;
    }
}

static struct profile *with_children(const struct recording *recording, struct process_profile *own,
                                     const struct counter *counter, GPtrArray *notices)
{
    struct profile *profile = profile_create();
    g_ptr_array_add(profile->processes, own);
    g_autoptr(GPtrArray) children = recording ? store_children(recording) : g_ptr_array_new();
    for (guint i = 0; i < children->len; i++) {
        const struct recording *child = children->pdata[i];
        struct process_profile *read = NULL;
        SCOPED(error) error = read_child(child, counter, &read, notices);
        if (error && notices)
            sentences_add(notices, "child %d is missing from these figures: %s", child->pid,
                          error->message);
        g_ptr_array_add(profile->processes, read ? read : unrecorded_child(child, own));
    }
    leave_out_unmeasured(profile);
    return profile;
}

/* Finds a live recording in the state folder. If it is not there, reads it into `unrecorded`. */
static struct error *look_in_process(pid_t pid, const struct counter *counter,
                                     struct recording **recording,
                                     struct process_profile **unrecorded, GPtrArray *notices)
{
    SCOPED(process) process = NULL;
    SCOPED(live) live = NULL;
    TRY(process_open(pid, &process));
    TRY(live_find(process, &live));
    if (live)
        *recording = store_load_for(process, live->source.id);
    if (live && !*recording)
        TRY(read_live(live, NULL, counter, unrecorded, notices));
    if (*recording || *unrecorded)
        return NULL;
    return error_create("process %d is not attached and has no recording; start one with "
                        "`memprof attach %d`",
                        pid, pid);
}

struct error *recording_read(pid_t pid, const struct counter *counter, struct profile **profile,
                             GPtrArray *notices)
{
    SCOPED(recording) recording = NULL;
    struct process_profile *own = NULL;
    SCOPED(error)
    absent = pid ? look_in_process(pid, counter, &recording, &own, notices)
                 : error_create("there is no recording yet; start one with `memprof attach PID`. "
                                "If you did so with sudo, use sudo here too");
    if (absent) {
        g_autofree char *folder = store_folder();
        log_debug("looking in %s for the latest recording%s%s", folder, pid ? ", since " : "",
                  pid ? absent->message : "");
        recording = store_latest(pid);
    }
    if (!recording && !own)
        return g_steal_pointer(&absent);

    struct process_status status;
    if (pid && recording && !recording_target_exists(recording) && process_status(pid, &status))
        sentences_add(notices,
                      "this recording is of an earlier process; pid %d "
                      "has been reused since",
                      pid);
    if (!own)
        TRY(read_recording(recording, counter, &own, notices));
    *profile = with_children(recording, own, counter, notices);
    return NULL;
}

struct error *recording_save_final(struct recording *recording, struct process_profile *ended,
                                   struct error **diverted)
{
    identify(ended, recording);
    SCOPED(profile) profile = with_children(recording, ended, NULL, NULL);
    SCOPED(error) error = profile_save(profile, recording->output);
    if (!error)
        store_remove_notes(recording->id);
    g_autofree char *fallback = store_default_output(recording);
    if (!error || g_str_equal(fallback, recording->output) ||
        !log_if_error(profile_save(profile, fallback), "saving in the state folder instead"))
        return g_steal_pointer(&error);
    recording_set_output(recording, NULL);
    log_debug("saved in %s instead: %s", fallback, error->message);
    log_if_error(store_save(recording), "noting where the profile is");
    *diverted = g_steal_pointer(&error);
    return NULL;
}

struct error *recording_save_checkpoint(const struct recording *recording,
                                        struct process_profile *process)
{
    identify(process, recording);
    SCOPED(profile) profile = profile_create();
    g_ptr_array_add(profile->processes, process);
    struct error *error = profile_save(profile, recording->output);
    g_ptr_array_steal_index(profile->processes, 0);
    return error;
}
