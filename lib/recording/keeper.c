#include "recording/keeper.h"

#include <errno.h>
#include <malloc.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "process/room.h"
#include "recording/children.h"
#include "recording/detach.h"
#include "recording/keeper_control.h"
#include "recording/live.h"
#include "recording/reading.h"
#include "recording/timeline_points.h"

#define LOOK_INTERVAL MILLISECONDS(100)
#define LOOK_INTERVAL_WITH_CHILDREN MILLISECONDS(40)
#define MIN_CHECKPOINT_INTERVAL MILLISECONDS(250)
#define USUAL_CHECKPOINT_INTERVAL SECONDS(10)
/* Checkpoints use at most one part in this many of a CPU, however large the heap. */
#define CHECKPOINT_DUTY 500
#define FITTING_INTERVAL SECONDS(2)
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
    uint64_t bytes_when_fitted;
    uint64_t next_fitting;
    uint64_t next_checkpoint;
    uint64_t quit_at; /* 0 unless it was told to */
};

/* Sleeps, and notes a request to quit. At shutdown the target is about to exit too, so it waits. */
static void rest(struct keeper *keeper, uint64_t duration)
{
    sigset_t awaited;
    sigemptyset(&awaited);
    sigaddset(&awaited, KEEPER_SIGNAL_LOOK);
    sigaddset(&awaited, SIGTERM);
    sigaddset(&awaited, SIGINT);
    struct timespec timeout = {(time_t)(duration / SECONDS(1)), (long)(duration % SECONDS(1))};
    int signal = sigtimedwait(&awaited, NULL, &timeout);
    if ((signal == SIGTERM || signal == SIGINT) && !keeper->quit_at)
        keeper->quit_at = clock_monotonic() + SHUTDOWN_GRACE;
    while (waitpid(-1, NULL, WNOHANG) > 0)
        continue;
}

static bool must_quit(const struct keeper *keeper)
{
    return keeper->quit_at && clock_monotonic() >= keeper->quit_at;
}

/* Under the lock, nothing that this keeper does can come after a detach or a reset. */
static bool lock_if_recording(const struct keeper *keeper)
{
    if (!succeeded(process_lock(keeper->live->process, 0)))
        return false;
    if (live_state(keeper->live) == LIVE_RECORDING)
        return true;
    process_unlock(keeper->live->process);
    return false;
}

/* Reading the room costs more than the rest of a look, so it is rare while the tables are level. */
static void fit_tables(struct keeper *keeper)
{
    struct agent_shared header;
    if (!succeeded(tables_read_header(&keeper->live->source, &header)) ||
        (header.budget.used == keeper->bytes_when_fitted &&
         clock_monotonic() < keeper->next_fitting))
        return;
    live_fit_tables(keeper->live, &header, room_meter_read(keeper->meter).bytes);
    keeper->bytes_when_fitted = header.budget.used;
    keeper->next_fitting = clock_monotonic() + FITTING_INTERVAL;
}

static bool has_room_for_checkpoint(const struct keeper *keeper)
{
    struct agent_shared header;
    if (!succeeded(tables_read_header(&keeper->live->source, &header)))
        return false;
    struct room room = process_room(NULL);
    uint64_t needed = tables_memory_to_read(&header) + tables_file_size(&header);
    return room.bytes >= needed + MIN(needed, room_reserve(&room));
}

static void checkpoint(struct keeper *keeper)
{
    /* The counts stay in the tables, and the target's death will free the room to save them. */
    if (!has_room_for_checkpoint(keeper)) {
        keeper->next_checkpoint = clock_monotonic() + FITTING_INTERVAL;
        return;
    }
    uint64_t cpu_before = clock_cpu_used();
    live_count_retained(keeper->live);
    if (!lock_if_recording(keeper))
        return;
    live_stop_tracers(keeper->live);
    struct process_profile *profile = NULL;
    if (succeeded(recording_profile(keeper->live, keeper->latest, &profile))) {
        process_profile_destroy(keeper->latest);
        keeper->latest = timeline_outline(profile);
        /* If the disk is full, the last checkpoint stands, and so does all that is in memory. */
        if (profile->state == STATE_ATTACHED)
            error_destroy(recording_save_checkpoint(keeper->recording, profile));
    }
    process_unlock(keeper->live->process);
    uint64_t age = profile ? profile->duration : UINT64_MAX;
    /* It may share the target's memory limit, and has no use for its copies until next time. */
    process_profile_destroy(profile);
    malloc_trim(0);

    uint64_t interval = CLAMP(age / 4, MIN_CHECKPOINT_INTERVAL, USUAL_CHECKPOINT_INTERVAL);
    keeper->next_checkpoint =
        clock_monotonic() + MAX(interval, (clock_cpu_used() - cpu_before) * CHECKPOINT_DUTY);
}

static void detach_at_deadline(const struct keeper *keeper)
{
    struct detach_result result;
    struct detach_request request = {.only_id = keeper->recording->id};
    error_destroy(recording_detach(keeper->recording->pid, &request, &result));
    detach_result_clear(&result);
}

static void tend(struct keeper *keeper)
{
    const struct recording_options *options = &keeper->recording->options;
    while (live_state(keeper->live) == LIVE_RECORDING) {
        uint64_t now = clock_since_boot();
        fit_tables(keeper);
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
        uint64_t interval = options->children ? LOOK_INTERVAL_WITH_CHILDREN : LOOK_INTERVAL;
        if (live_state(keeper->live) == LIVE_RECORDING)
            rest(keeper,
                 options->deadline > now ? MIN(interval, options->deadline - now) : interval);
    }
}

/* Does nothing if a detach has saved it already. */
static struct error *save_ended(struct keeper *keeper, uint64_t *duration)
{
    /* A detach may have chosen another output. */
    SCOPED(recording) recording = store_load(keeper->recording->id);
    struct recording *current = recording ? recording : keeper->recording;
    SCOPED(process_profile) saved = recording_saved_outline(current);
    const struct process_profile *earlier = keeper->latest ? keeper->latest : saved;
    /* A later recording of the same process may have taken the file over. */
    SCOPED(recording) newest = store_latest(current->pid);
    if ((saved && saved->state != STATE_ATTACHED) ||
        (newest && newest->id != current->id && g_str_equal(newest->output, current->output)))
        return NULL;

    struct process_profile *ended;
    TRY(recording_profile(keeper->live, earlier, &ended));
    ended->pid = current->pid;
    /* However long saving takes, the recording ended at the first try. */
    ended->duration = *duration = MIN(*duration, ended->duration);
    ended->retained_at = MIN(ended->retained_at, ended->duration);
    SCOPED(error) diverted = NULL;
    return recording_save_final(current, ended, &diverted);
}

/* A detach that is under way saves first. A suspended one must not delay a dead target's profile.
 */
static void await_lock(const struct live *live)
{
    uint64_t began = clock_monotonic();
    while (!succeeded(process_lock(live->process, LOOK_INTERVAL))) {
        uint64_t timeout = live_state(live) == LIVE_GONE ? LOCK_TIMEOUT_WHEN_GONE : LOCK_TIMEOUT;
        if (clock_monotonic() - began >= timeout)
            return;
        clock_sleep(MILLISECONDS(1));
    }
}

static struct error *finish(struct keeper *keeper)
{
    uint64_t deadline = clock_monotonic() + FULL_DISK_TIMEOUT;
    uint64_t duration = UINT64_MAX;
    struct process *process = keeper->live->process;
    for (;;) {
        if (process)
            await_lock(keeper->live);
        SCOPED(error) error = save_ended(keeper, &duration);
        if (process)
            process_unlock(process);
        if (!error || (error->errnum != ENOSPC && error->errnum != EDQUOT) || keeper->quit_at ||
            clock_monotonic() >= deadline)
            return g_steal_pointer(&error);
        rest(keeper, FULL_DISK_RETRY);
    }
}

struct error *keeper_run(uint64_t id, int shared_fd)
{
    SCOPED(recording) recording = store_load(id);
    if (!recording)
        return error_create("there is no such recording");
    SCOPED(process) process = NULL;
    SCOPED(live) live = NULL;
    if (succeeded(process_open(recording->pid, &process)) && process->started == recording->started)
        error_destroy(live_find(process, &live));
    /* The recording can end before this keeper has started. */
    if (!live)
        live = g_new0(struct live, 1);
    live->source = (struct table_source){shared_fd, 0, recording->options.max_memory, id};

    g_autoptr(GHashTable) handled = g_hash_table_new(NULL, NULL);
    SCOPED(room_meter) meter = live->process ? room_meter_create(live->process) : NULL;
    struct keeper keeper = {
        .recording = recording, .live = live, .children_handled = handled, .meter = meter};
    keeper.latest = recording_saved_outline(recording);
    tend(&keeper);
    struct error *error = live_state(live) == LIVE_RECORDING ? NULL : finish(&keeper);
    if (keeper.latest)
        process_profile_destroy(keeper.latest);
    return error;
}
