#include "recording/keeper.h"

#include <errno.h>
#include <inttypes.h>
#include <malloc.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/log.h"
#include "process/room.h"
#include "recording/children.h"
#include "recording/detach.h"
#include "recording/ending.h"
#include "recording/keeper_control.h"
#include "recording/keeper_log.h"
#include "recording/live.h"
#include "recording/peak_watch.h"
#include "recording/reading.h"

#define POLL_INTERVAL MILLISECONDS(100)
#define POLL_INTERVAL_WITH_CHILDREN MILLISECONDS(40)
#define MIN_CHECKPOINT_INTERVAL MILLISECONDS(250)
#define USUAL_CHECKPOINT_INTERVAL SECONDS(10)
/* Checkpoints use at most one part in this many of a CPU, however large the heap. */
#define CHECKPOINT_DUTY 500
#define FITTING_INTERVAL SECONDS(2)
#define GLANCE_INTERVAL SECONDS(1)
/* The room is watched closely in a rise of this size, and is short below this part of the limit. */
#define DANGEROUS_RISE MEBIBYTES(8)
#define SHORT_ROOM_PART 3
#define SHUTDOWN_GRACE SECONDS(2)
#define LOCK_TIMEOUT_WHEN_GONE SECONDS(1)
#define FULL_DISK_RETRY SECONDS(2)
#define FULL_DISK_TIMEOUT SECONDS(3600)

struct keeper {
    struct recording *recording;
    struct live *live;
    struct process_profile *latest; /* only its outline */
    GHashTable *children_handled;
    struct room_meter *meter; /* of the target's room; NULL if the target is gone */
    struct peak_watch *peaks; /* likewise */
    struct end_watch *end;
    struct ending ending;
    uint64_t next_glance;
    uint64_t room_when_saved; /* by a checkpoint that a steep rise brought forward, or 0 */
    uint64_t checkpoint_cost;
    uint64_t bytes_when_fitted;
    uint64_t next_fitting;
    uint64_t next_checkpoint;
    uint64_t quit_at; /* 0 until SIGTERM or SIGINT arrives */
    uint64_t logged_limit;
    const char *failing_step; /* where the latest checkpoint failed, or NULL */
    unsigned missed_checkpoints;
};

/* Sleeps, and notes a request to quit. That waits a moment, since at shutdown the target exits too.
 */
static void rest(struct keeper *keeper, uint64_t duration)
{
    sigset_t awaited;
    sigemptyset(&awaited);
    sigaddset(&awaited, KEEPER_SIGNAL_POLL);
    sigaddset(&awaited, SIGTERM);
    sigaddset(&awaited, SIGINT);
    struct timespec timeout = {(time_t)(duration / SECONDS(1)), (long)(duration % SECONDS(1))};
    int signal = sigtimedwait(&awaited, NULL, &timeout);
    if ((signal == SIGTERM || signal == SIGINT) && !keeper->quit_at) {
        log_debug("asked to quit by signal %d", signal);
        keeper->quit_at = clock_monotonic() + SHUTDOWN_GRACE;
    }
    while (waitpid(-1, NULL, WNOHANG) > 0)
        continue;
}

static bool must_quit(const struct keeper *keeper)
{
    return keeper->quit_at && clock_monotonic() >= keeper->quit_at;
}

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
    struct room room = room_meter_read(keeper->meter);
    log_limit(keeper, live_fit_tables(keeper->live, &header, room.bytes), &room);
    keeper->bytes_when_fitted = header.budget.used;
    keeper->next_fitting = clock_monotonic() + FITTING_INTERVAL;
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

static void count_and_save(struct keeper *keeper)
{
    /* The counts stay in the tables, and the target's death will free the room to save them. */
    if (!step_succeeded(keeper, "checking the free memory", check_room_for_checkpoint(keeper))) {
        keeper->next_checkpoint = clock_monotonic() + FITTING_INTERVAL;
        return;
    }
    uint64_t cpu_before = clock_cpu_used();
    peak_watch_count(keeper->peaks);
    if (!lock_if_recording(keeper))
        return;
    live_stop_tracers(keeper->live);
    struct process_profile *profile = NULL;
    if (step_succeeded(keeper, "reading the tables",
                       recording_profile(keeper->live, keeper->latest, &profile))) {
        process_profile_destroy(keeper->latest);
        keeper->latest = timeline_outline(profile);
        /* If the disk is full, the last checkpoint stands, and so does all that is in memory. */
        if (profile->state == STATE_ATTACHED &&
            step_succeeded(keeper, "saving", recording_save_checkpoint(keeper->recording, profile)))
            note_saved(keeper);
    }
    process_unlock(keeper->live->process);
    uint64_t age = profile ? profile->duration : UINT64_MAX;
    /* The keeper may share the target's memory limit, so it frees all that it can. */
    process_profile_destroy(profile);
    malloc_trim(0);

    uint64_t interval = CLAMP(age / 4, MIN_CHECKPOINT_INTERVAL, USUAL_CHECKPOINT_INTERVAL);
    keeper->checkpoint_cost = clock_cpu_used() - cpu_before;
    keeper->next_checkpoint =
        clock_monotonic() + MAX(interval, keeper->checkpoint_cost * CHECKPOINT_DUTY);
}

static void checkpoint(struct keeper *keeper)
{
    peak_watch_begin_work(keeper->peaks);
    count_and_save(keeper);
    peak_watch_end_work(keeper->peaks);
}

/* An OOM kill may take the keeper too, so it saves each time that a steep rise halves the room. */
static void prepare_for_oom(struct keeper *keeper)
{
    uint64_t rise = peak_watch_rise(keeper->peaks);
    if (rise < DANGEROUS_RISE)
        return;
    struct room room = room_meter_read(keeper->meter);
    if (room.bytes > room.limit / SHORT_ROOM_PART || room.bytes > rise)
        return;
    end_watch_expect_oom(keeper->end, true);
    keeper->next_glance = clock_monotonic() + GLANCE_INTERVAL;
    if ((keeper->room_when_saved && room.bytes > keeper->room_when_saved / 2) ||
        !peak_watch_spend(keeper->peaks, keeper->checkpoint_cost))
        return;
    keeper->room_when_saved = MAX(room.bytes, 1);
    checkpoint(keeper);
}

/* Notes what cannot be read once the target has gone. */
static void glance(struct keeper *keeper)
{
    keeper->next_glance = clock_monotonic() + GLANCE_INTERVAL;
    keeper->room_when_saved = 0;
    g_autofree char *title = process_public_title(keeper->recording->pid);
    if (live_state(keeper->live) != LIVE_RECORDING)
        return;
    end_watch_poll(keeper->end);
    end_watch_expect_oom(keeper->end, false);
    if (keeper->latest && *title) {
        g_free(keeper->latest->title);
        keeper->latest->title = g_steal_pointer(&title);
    }
}

/* The peak is watched more often than anything else. Returns early if the recording ends. */
static void watch_for(struct keeper *keeper, uint64_t duration)
{
    uint64_t end = clock_monotonic() + duration;
    for (uint64_t now = clock_monotonic(); now < end; now = clock_monotonic()) {
        uint64_t interval = peak_watch_poll(keeper->peaks);
        if (!interval)
            return;
        prepare_for_oom(keeper);
        rest(keeper, MIN(interval, end - now));
    }
}

static void detach_at_deadline(const struct keeper *keeper)
{
    struct detach_result result;
    struct detach_request request = {.only_id = keeper->recording->id};
    log_debug("--duration is over");
    log_if_error(recording_detach(keeper->recording->pid, &request, &result), "detaching");
    detach_result_clear(&result);
}

static void tend(struct keeper *keeper)
{
    const struct recording_options *options = &keeper->recording->options;
    while (live_state(keeper->live) == LIVE_RECORDING) {
        uint64_t now = clock_since_boot();
        fit_tables(keeper);
        if (clock_monotonic() >= keeper->next_glance)
            glance(keeper);
        if (options->deadline && now >= options->deadline) {
            detach_at_deadline(keeper);
        } else if (must_quit(keeper)) {
            checkpoint(keeper);
            return;
        } else if (clock_monotonic() >= keeper->next_checkpoint) {
            checkpoint(keeper);
        }
        if (options->children)
            recording_adopt_children(keeper->live->process, keeper->recording,
                                     keeper->children_handled);
        uint64_t interval = options->children ? POLL_INTERVAL_WITH_CHILDREN : POLL_INTERVAL;
        watch_for(keeper,
                  options->deadline > now ? MIN(interval, options->deadline - now) : interval);
    }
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

/* Does nothing if a detach has saved it already. */
static struct error *save_ended(struct keeper *keeper, uint64_t duration)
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

    struct process_profile *ended;
    TRY(recording_profile(keeper->live, earlier, &ended));
    ended->pid = current->pid;
    ended->duration = MIN(duration, ended->duration);
    ended->retained_at = MIN(ended->retained_at, ended->duration);
    ended->peak.at = MIN(ended->peak.at, ended->duration);
    return save_with_ending(keeper, current, ended);
}

/* Lets a detach that is under way save first. The timeout is for one that has been suspended. */
static void await_lock(const struct live *live)
{
    uint64_t began = clock_monotonic();
    while (!succeeded(process_lock(live->process, POLL_INTERVAL))) {
        uint64_t timeout = live_state(live) == LIVE_GONE ? LOCK_TIMEOUT_WHEN_GONE : LOCK_TIMEOUT;
        if (clock_monotonic() - began >= timeout) {
            log_debug("timed out waiting for the lock; saving without it");
            return;
        }
        clock_sleep(MILLISECONDS(1));
    }
}

static struct error *finish(struct keeper *keeper)
{
    uint64_t deadline = clock_monotonic() + FULL_DISK_TIMEOUT;
    struct process *process = keeper->live->process;
    struct agent_shared header = {0};
    bool is_read = succeeded(tables_read_header(&keeper->live->source, &header));
    /* However long the rest takes, the recording has ended by now. */
    uint64_t duration =
        is_read ? clock_since_boot() - header.window.started_since_boot : UINT64_MAX;
    if (keeper->peaks)
        peak_watch_finish(keeper->peaks);
    if (live_state(keeper->live) == LIVE_GONE)
        keeper->ending = end_watch_verdict(keeper->end, header.counted_at_exit);
    for (;;) {
        if (process)
            await_lock(keeper->live);
        SCOPED(error) error = save_ended(keeper, duration);
        if (process)
            process_unlock(process);
        if (!error || (error->errnum != ENOSPC && error->errnum != EDQUOT) || keeper->quit_at ||
            clock_monotonic() >= deadline)
            return g_steal_pointer(&error);
        log_debug("will try again to save: %s", error->message);
        rest(keeper, FULL_DISK_RETRY);
    }
}

struct error *keeper_run(uint64_t id, int shared_fd)
{
    keeper_log_start(id);
    SCOPED(recording) recording = store_load(id);
    if (!recording) {
        g_autofree char *log = store_log_path(id);
        unlink(log);
        return error_create("there is no such recording");
    }
    log_debug("keeping recording %" PRIx64 " of process %d in %s", id, recording->pid,
              recording->output);
    SCOPED(process) process = NULL;
    SCOPED(live) live = NULL;
    bool is_open = log_if_error(process_open(recording->pid, &process), "opening the process") &&
                   process->started == recording->started;
    SCOPED(end_watch) end = end_watch_create(recording, is_open ? process : NULL);
    if (is_open)
        log_if_error(live_find(process, &live), "finding the recording in the process");
    /* The recording can end before this keeper has started. */
    if (!live)
        live = g_new0(struct live, 1);
    live->source = (struct table_source){shared_fd, 0, recording->options.max_memory, id};

    g_autoptr(GHashTable) handled = g_hash_table_new(NULL, NULL);
    SCOPED(room_meter) meter = live->process ? room_meter_create(live->process) : NULL;
    SCOPED(peak_watch) peaks = live->process ? peak_watch_create(live) : NULL;
    SCOPED(site_history) site_history = site_history_create();
    live->site_history = site_history;
    struct keeper keeper = {.recording = recording,
                            .live = live,
                            .children_handled = handled,
                            .meter = meter,
                            .peaks = peaks,
                            .end = end};
    keeper.latest = recording_saved_outline(recording);
    tend(&keeper);
    static const char *const endings[] = {
        [LIVE_RECORDING] = "the recording goes on without a keeper",
        [LIVE_CLOSED] = "the process was detached",
        [LIVE_GONE] = "the process has exited or become another program"};
    enum live_state state = live_state(live);
    log_debug("%s", endings[state]);
    struct error *error = state == LIVE_RECORDING ? NULL : finish(&keeper);
    log_debug("the keeper ended%s%s", error ? " without saving: " : "",
              error ? error->message : "");
    if (keeper.latest)
        process_profile_destroy(keeper.latest);
    return error;
}
