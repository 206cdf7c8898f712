#include "keeper/keeper.h"

#include <inttypes.h>
#include <malloc.h>

#include "base/log.h"
#include "recording/peak_file.h"
#include "recording/reading.h"

#define MIN_CHECKPOINT_INTERVAL MILLISECONDS(250)
/* The room is watched closely in a rise of this size, and is short below this part of the limit. */
#define DANGEROUS_RISE MEBIBYTES(8)
#define SHORT_ROOM_PART 3
#define NEARLY_FULL_PART 8
#define LOCK_POLL_INTERVAL MILLISECONDS(100)
#define LOCK_TIMEOUT_WHEN_GONE SECONDS(1)

static const struct keeper_pace usual_pace = {.checkpoint_duty = 500,
                                              .checkpoint_interval = SECONDS(10),
                                              .fitting_interval = SECONDS(2),
                                              .glance_interval = SECONDS(1)};

/* Consumes the error of a checkpoint's step. Of a series of failures in one step it logs the first.
 */
static bool step_succeeded(struct keeper *keeper, const char *step, struct error *error)
{
    if (!error)
        return true;
    if (g_strcmp0(step, keeper->failing_step) != 0)
        log_debug("skipping checkpoints: %s: %s", step, error->message);
    keeper->failing_step = step;
    keeper->missed_checkpoints++;
    error_destroy(error);
    return false;
}

static void note_saved(struct keeper *keeper)
{
    if (keeper->missed_checkpoints)
        log_debug("saved a checkpoint again, after %u failed tries", keeper->missed_checkpoints);
    keeper->failing_step = NULL;
    keeper->missed_checkpoints = 0;
}

/* The lock keeps a checkpoint from overwriting what a detach or a reset has saved. */
static bool lock_if_recording(struct keeper *keeper)
{
    if (!step_succeeded(keeper, "locking the process", process_lock(keeper->live->process, 0)))
        return false;
    if (live_state(keeper->live) == LIVE_RECORDING)
        return true;
    process_unlock(keeper->live->process);
    return false;
}

/* The limit follows the free memory, so only a change by more than an eighth is logged. */
static void log_limit(struct keeper *keeper, uint64_t limit, const struct room *room)
{
    uint64_t last = keeper->logged_limit;
    if (MAX(limit, last) - MIN(limit, last) <= last / 8)
        return;
    log_debug("the tables may grow to %" PRIu64 " KiB, with %" PRIu64 " MiB of memory free %s",
              limit >> 10, room->bytes >> 20, room->where);
    keeper->logged_limit = limit;
}

/* Reading the free memory is the costliest part of a poll, so it is rare unless the tables grow. */
static void fit_tables(struct keeper *keeper)
{
    struct agent_shared header;
    if (!succeeded(tables_read_header(&keeper->live->source, &header)) ||
        (header.budget.used == keeper->bytes_when_fitted &&
         clock_monotonic() < keeper->next_fitting))
        return;
    keeper->room = room_meter_read(keeper->meter);
    log_limit(keeper, live_fit_tables(keeper->live, &header, keeper->room.bytes), &keeper->room);
    keeper->bytes_when_fitted = header.budget.used;
    keeper->next_fitting = clock_monotonic() + keeper->pace.fitting_interval;
}

static struct error *check_room_for_checkpoint(const struct keeper *keeper)
{
    struct agent_shared header;
    TRY(tables_read_header(&keeper->live->source, &header));
    struct room room = process_room(NULL);
    uint64_t needed = tables_memory_to_read(&header) + tables_file_size(&header);
    if (room.bytes >= needed + MIN(needed, room_reserve(&room)))
        return NULL;
    return error_create("a checkpoint takes %" PRIu64 " MiB, and only %" PRIu64 " MiB is free %s",
                        needed >> 20, room.bytes >> 20, room.where);
}

static bool count_and_save(struct keeper *keeper)
{
    /* The counts stay in the tables, and the target's death will free the room to save them. */
    if (!step_succeeded(keeper, "checking the free memory", check_room_for_checkpoint(keeper))) {
        keeper->next_checkpoint = clock_monotonic() + keeper->pace.fitting_interval;
        return false;
    }
    uint64_t cpu_before = clock_cpu_used();
    peak_watch_count(keeper->peaks);
    if (!lock_if_recording(keeper)) {
        /* A suspended memprof can hold the lock for long, and each try has cost a count. */
        uint64_t rest = (clock_cpu_used() - cpu_before) * keeper->pace.checkpoint_duty;
        keeper->next_checkpoint = clock_monotonic() + MIN(rest, keeper->pace.checkpoint_interval);
        return false;
    }
    bool is_saved = false;
    live_stop_tracers(keeper->live);
    struct process_profile *profile = NULL;
    if (step_succeeded(keeper, "reading the tables",
                       recording_profile(keeper->live, keeper->latest, &profile))) {
        process_profile_destroy(keeper->latest);
        keeper->latest = timeline_outline(profile);
        /* If the disk is full, the last checkpoint stands, and so does all that is in memory. */
        is_saved =
            profile->state == STATE_ATTACHED &&
            step_succeeded(keeper, "saving", recording_save_checkpoint(keeper->recording, profile));
        if (is_saved)
            note_saved(keeper);
    }
    process_unlock(keeper->live->process);
    uint64_t age = profile ? profile->duration : UINT64_MAX;
    /* The keeper may share the target's memory limit, so it frees all that it can. */
    process_profile_destroy(profile);
    malloc_trim(0);

    uint64_t interval = CLAMP(age / 4, MIN_CHECKPOINT_INTERVAL, keeper->pace.checkpoint_interval);
    keeper->checkpoint_cost = clock_cpu_used() - cpu_before;
    keeper->next_checkpoint =
        clock_monotonic() + MAX(interval, keeper->checkpoint_cost * keeper->pace.checkpoint_duty);
    return is_saved;
}

bool keeper_checkpoint(struct keeper *keeper)
{
    peak_watch_begin_work(keeper->peaks);
    bool is_saved = count_and_save(keeper);
    peak_watch_end_work(keeper->peaks);
    return is_saved;
}

/* An OOM kill may take the keeper too, so it saves each time that a steep rise halves the room. */
static void prepare_for_oom(struct keeper *keeper)
{
    uint64_t rise = peak_watch_rise(keeper->peaks);
    if (rise < DANGEROUS_RISE)
        return;
    struct room room = keeper->room = room_meter_read(keeper->meter);
    if (room.bytes > room.limit / SHORT_ROOM_PART || room.bytes > rise)
        return;
    end_watch_expect_oom(keeper->end, true);
    keeper->next_glance = clock_monotonic() + keeper->pace.glance_interval;
    if ((keeper->room_when_saved && room.bytes > keeper->room_when_saved / 2) ||
        !peak_watch_spend(keeper->peaks, keeper->checkpoint_cost))
        return;
    keeper->room_when_saved = MAX(room.bytes, 1);
    keeper_checkpoint(keeper);
}

/* Notes what cannot be read once the target has gone. */
static void glance(struct keeper *keeper)
{
    keeper->next_glance = clock_monotonic() + keeper->pace.glance_interval;
    keeper->room_when_saved = 0;
    g_autofree char *title = process_public_title(keeper->recording->pid);
    if (live_state(keeper->live) != LIVE_RECORDING)
        return;
    end_watch_poll(keeper->end);
    /* A watch is not killed before the target, so a note of its own cannot mislead. */
    end_watch_expect_oom(keeper->end,
                         id_is_of_watch(keeper->recording->id) &&
                             keeper->room.bytes < keeper->room.limit / NEARLY_FULL_PART);
    if (keeper->latest && *title) {
        g_free(keeper->latest->title);
        keeper->latest->title = g_steal_pointer(&title);
    }
}

void keeper_look(struct keeper *keeper)
{
    fit_tables(keeper);
    if (clock_monotonic() >= keeper->next_glance)
        glance(keeper);
}

uint64_t keeper_poll_peak(struct keeper *keeper)
{
    uint64_t interval = peak_watch_poll(keeper->peaks);
    if (interval)
        prepare_for_oom(keeper);
    return interval;
}

static struct error *save_with_ending(const struct keeper *keeper, struct recording *recording,
                                      struct process_profile *ended)
{
    if (ended->state == STATE_EXITED) {
        ended->ended_by = keeper->ending.by;
        ended->signal = keeper->ending.signal;
    }
    SCOPED(error) diverted = NULL;
    return recording_save_final(recording, ended, &diverted);
}

/* The tables have gone with the target. */
static struct error *end_with_last_checkpoint(const struct keeper *keeper,
                                              struct recording *recording)
{
    struct process_profile *last = recording_saved_if_any(recording);
    if (!last)
        return error_of_kind(ERROR_GONE, "process %d has gone, and left no checkpoint",
                             recording->pid);
    last->state = STATE_EXITED;
    last->incomplete = true;
    return save_with_ending(keeper, recording, last);
}

static struct error *save_ended(struct keeper *keeper)
{
    /* A detach may have chosen another output. */
    SCOPED(recording) recording = store_load(keeper->recording->id);
    struct recording *current = recording ? recording : keeper->recording;
    SCOPED(process_profile) saved = recording_saved_outline(current);
    const struct process_profile *earlier = keeper->latest ? keeper->latest : saved;
    /* A later recording of the same process may have taken the file over. */
    SCOPED(recording) newest = store_latest(current->pid);
    bool is_taken_over =
        newest && newest->id != current->id && g_str_equal(newest->output, current->output);
    /* `run --gc` saves just before the process ends. */
    bool lacks_ending = saved && saved->state == STATE_EXITED && !saved->ended_by;
    struct process_profile *whole =
        lacks_ending && !is_taken_over ? recording_saved_if_any(current) : NULL;
    if (whole)
        return save_with_ending(keeper, current, whole);
    if (is_taken_over || (saved && saved->state != STATE_ATTACHED)) {
        store_remove_notes(current->id);
        log_debug("%s is final already, or belongs to a later recording", current->output);
        return NULL;
    }

    if (keeper->shared_fd < 0 && live_state(keeper->live) == LIVE_GONE)
        return end_with_last_checkpoint(keeper, current);
    struct process_profile *ended;
    TRY(recording_profile(keeper->live, earlier, &ended));
    ended->pid = current->pid;
    ended->duration = MIN(keeper->duration, ended->duration);
    ended->retained_at = MIN(ended->retained_at, ended->duration);
    ended->peak.at = MIN(ended->peak.at, ended->duration);
    return save_with_ending(keeper, current, ended);
}

/* Lets a detach that is under way save first. The timeout is for one that has been suspended. */
static void await_lock(const struct live *live)
{
    uint64_t began = clock_monotonic();
    while (!succeeded(process_lock(live->process, LOCK_POLL_INTERVAL))) {
        uint64_t timeout = live_state(live) == LIVE_GONE ? LOCK_TIMEOUT_WHEN_GONE : LOCK_TIMEOUT;
        if (clock_monotonic() - began >= timeout) {
            log_debug("timed out waiting for the lock; saving without it");
            return;
        }
        clock_sleep(MILLISECONDS(1));
    }
}

void keeper_note_end(struct keeper *keeper)
{
    struct agent_shared header = {0};
    bool is_read = succeeded(tables_read_header(&keeper->live->source, &header));
    /* However long the rest takes, the recording has ended by now. */
    keeper->duration = is_read ? clock_since_boot() - header.window.started_since_boot : UINT64_MAX;
    if (keeper->peaks)
        peak_watch_finish(keeper->peaks);
    if (!keeper->process && keeper->shared_fd < 0)
        keeper->ending = ending_without_keeper(keeper->recording);
    else if (live_state(keeper->live) == LIVE_GONE)
        keeper->ending = end_watch_verdict(keeper->end, header.counted_at_exit);
}

struct error *keeper_save_end(struct keeper *keeper)
{
    struct process *process = keeper->live->process;
    if (process)
        await_lock(keeper->live);
    struct error *error = save_ended(keeper);
    if (process)
        process_unlock(process);
    return error;
}

struct keeper *keeper_create(struct recording *recording, struct process *process, int shared_fd)
{
    struct keeper *keeper = g_new(struct keeper, 1);
    *keeper = (struct keeper){.recording = recording,
                              .end = end_watch_create(recording, process),
                              .pace = usual_pace,
                              .process = process,
                              .shared_fd = shared_fd,
                              .site_history = site_history_create()};
    if (process)
        log_if_error(live_find(process, &keeper->live), "finding the recording in the process");
    /* The recording can end before this keeper has started. */
    if (!keeper->live)
        keeper->live = g_new0(struct live, 1);
    struct live *live = keeper->live;
    if (shared_fd >= 0 || !live->process)
        live->source = (struct table_source){shared_fd, 0, recording->options.max_memory, 0};
    live->source.id = recording->id;
    live->site_history = keeper->site_history;
    if (live->process) {
        keeper->meter = room_meter_create(process);
        keeper->peaks = peak_watch_create(live);
        /* An earlier keeper's, if this one takes over. */
        live->peak = peak_file_load(&live->source);
    }
    keeper->latest = recording_saved_outline(recording);
    return keeper;
}

void keeper_destroy(struct keeper *keeper)
{
    g_clear_pointer(&keeper->latest, process_profile_destroy);
    g_clear_pointer(&keeper->peaks, peak_watch_destroy);
    g_clear_pointer(&keeper->meter, room_meter_destroy);
    site_history_destroy(keeper->site_history);
    end_watch_destroy(keeper->end);
    live_destroy(keeper->live);
    g_clear_pointer(&keeper->process, process_destroy);
    fd_close(&keeper->shared_fd);
    recording_destroy(keeper->recording);
    g_free(keeper);
}
