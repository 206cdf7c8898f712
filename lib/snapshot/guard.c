#include "snapshot/guard.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/signals.h"
#include "process/room_guard.h"

#define POLL_INTERVAL MILLISECONDS(1)
#define MAX_LOOK_INTERVAL MILLISECONDS(20)
#define LOOKS_PER_LEASE 16
#define LIFETIME_PER_GIBIBYTE SECONDS(60)
#define TEARDOWN_TIMEOUT SECONDS(2)
/* A pause may last this long, and so many times as long as was expected. */
#define PAUSE_TIMEOUT SECONDS(20)
#define MAX_PAUSE_FACTOR 10
#define LEASE_IN_PAUSE SECONDS(5)

struct guard {
    struct process *original;
    struct launch_request request;
    struct launch *launch;
    struct guard_terms *terms;
    struct room_meter *meter;
    pthread_t thread;
    atomic_bool is_launched; /* by this thread, for PAUSE_AT_ONCE; or it has failed to */
    struct error *launch_error;
    uint64_t later_pause; /* of a hold after the one that made the copy */
    atomic_bool is_over;
    atomic_bool is_traced;
    atomic_bool is_pausing;
    _Atomic uint64_t found;
    uint64_t least_room;
    struct error *error;
};

static struct room look(struct guard *guard)
{
    struct room room = room_meter_read(guard->meter);
    guard->least_room = MIN(guard->least_room, room.bytes);
    return room;
}

static bool should_pause(const struct guard *guard, const struct room *room)
{
    const struct guard_terms *terms = guard->terms;
    return terms->policy == PAUSE_IF_SHORT && !guard->is_pausing && guard->is_traced &&
           spare_memory_needs_pause(&terms->budget, room, guard->found);
}

static struct error *timeout_error(const struct guard *guard, uint64_t timeout)
{
    if (guard->is_pausing)
        return error_of_kind(ERROR_NO_ROOM,
                             "gave up the snapshot of process %d, since memory was short and the "
                             "walk was not done in %" PRIu64 " s",
                             guard->original->pid, timeout / SECONDS(1));
    return error_create("gave up the snapshot of process %d, which was taking minutes; try again "
                        "when the machine is less busy",
                        guard->original->pid);
}

/* Returns true to have the process paused. Otherwise the copy is to end, maybe with an error. */
static bool watch(struct guard *guard, uint64_t timeout)
{
    const struct snapshot_budget *budget = &guard->terms->budget;
    bool may_pause = guard->terms->policy != PAUSE_NEVER;
    uint64_t deadline = clock_monotonic() + timeout;
    for (uint64_t next_look = 0; !guard->is_over; clock_sleep(POLL_INTERVAL)) {
        uint64_t now = clock_monotonic();
        if (now >= deadline) {
            guard->error = timeout_error(guard, timeout);
            guard->terms->is_final = true;
            break;
        }
        if (now < next_look)
            continue;
        struct room room = look(guard);
        if (should_pause(guard, &room))
            return true;
        uint64_t reserve = spare_memory_reserve(budget, &room, may_pause);
        if (room.bytes < reserve) {
            guard->error = error_of_kind(ERROR_NO_ROOM,
                                         "gave up the snapshot of process %d, since only %" PRIu64
                                         " MiB of memory was left %s",
                                         guard->original->pid, room.bytes >> 20, room.where);
            guard->terms->is_final = guard->terms->policy == PAUSE_AT_ONCE;
            break;
        }
        uint64_t lease = spare_memory_lease(budget, &room);
        /* If memprof dies in a pause, a copy that it traces dies with it. */
        bool is_safe = guard->is_pausing && guard->is_traced;
        launch_renew(guard->original, guard->launch, is_safe ? LEASE_IN_PAUSE : lease);
        if (guard->is_traced)
            next_look = now + MIN(lease / LOOKS_PER_LEASE, MAX_LOOK_INTERVAL);
    }
    return false;
}

static bool copy_has_memory(const struct guard *guard)
{
    struct process_status status;
    return guard->is_traced && process_status(guard->launch->copy, &status);
}

/*
 * Until a killed copy has unmapped a page, a write to it still takes a new one. Returns false if
 * the process has to be stopped for the rest of that time.
 */
static bool end_copy(struct guard *guard, bool may_stop)
{
    if (guard->is_traced)
        kill(guard->launch->copy, SIGKILL);
    else if (guard->error)
        launch_renew(guard->original, guard->launch, 0);
    uint64_t room_at_kill = look(guard).bytes;
    uint64_t deadline = clock_monotonic() + TEARDOWN_TIMEOUT;
    for (; copy_has_memory(guard) && clock_monotonic() < deadline; clock_sleep(POLL_INTERVAL)) {
        struct room room = look(guard);
        if (may_stop && room.bytes + MEBIBYTES(1) < room_at_kill &&
            room.bytes < spare_memory_reserve(&guard->terms->budget, &room, false))
            return false;
    }
    return true;
}

static struct error *end_copy_held(G_GNUC_UNUSED struct hold *hold, void *guard)
{
    end_copy(guard, false);
    return NULL;
}

static struct error *finish_walk_held(struct hold *hold, void *context)
{
    struct guard *guard = context;
    struct guard_terms *terms = guard->terms;
    terms->paused_walk = true;
    guard->is_launched = true;
    log_debug("snapshot: paused the process with %" PRIu64 " MiB free", look(guard).bytes >> 20);
    /* The lock only makes other commands wait their turn, so the pause does not wait for it. */
    bool is_locked = succeeded(process_lock(guard->original, 0));
    watch(guard, PAUSE_TIMEOUT + MAX_PAUSE_FACTOR * spare_memory_expected_pause(&terms->budget));
    if (is_locked)
        process_unlock(guard->original);
    return end_copy_held(hold, guard);
}

static void pause_for_walk(struct guard *guard)
{
    guard->is_pausing = true;
    SCOPED(error) error = hold_try(guard->original, finish_walk_held, guard, &guard->later_pause);
    guard->is_pausing = false;
    if (error && !guard->error)
        guard->error =
            error_of_kind(error->kind == ERROR_GONE ? ERROR_GONE : ERROR_NO_ROOM,
                          "gave up the snapshot, since memory ran short and %s", error->message);
}

static struct error *launch(struct guard *guard)
{
    struct room room = room_meter_read(guard->meter);
    return launch_copy(guard->original, &guard->request,
                       spare_memory_lease(&guard->terms->budget, &room), guard->launch,
                       &guard->terms->pause);
}

static void *launch_and_keep_paused(void *argument)
{
    struct guard *guard = argument;
    guard->is_pausing = true;
    guard->request.while_held = finish_walk_held;
    guard->request.context = guard;
    struct error *error = launch(guard);
    guard->is_pausing = false;
    if (guard->is_launched)
        error_destroy(error);
    else
        guard->launch_error = error;
    guard->is_launched = true;
    return NULL;
}

static void *keep_guard(void *argument)
{
    struct guard *guard = argument;
    while (!guard->launch->has_cloned && !guard->is_over)
        clock_sleep(POLL_INTERVAL);
    if (watch(guard, ((guard->terms->budget.private_bytes >> 30) + 2) * LIFETIME_PER_GIBIBYTE))
        pause_for_walk(guard);
    if (!end_copy(guard, true))
        log_if_error(hold_try(guard->original, end_copy_held, guard, &guard->later_pause),
                     "snapshot: the process ran on while its copy ended");
    return NULL;
}

struct error *guard_launch(struct process *original, const struct launch_request *request,
                           struct launch *result, struct guard_terms *terms, struct guard **started)
{
    g_autofree struct guard *created = g_new0(struct guard, 1);
    SCOPED(room_meter) meter = room_meter_create(original);
    *created = (struct guard){.original = original,
                              .request = *request,
                              .launch = result,
                              .terms = terms,
                              .meter = meter,
                              .least_room = UINT64_MAX};
    bool at_once = terms->policy == PAUSE_AT_ONCE;
    sigset_t before = signals_block_all();
    int failure = pthread_create(&created->thread, NULL,
                                 at_once ? launch_and_keep_paused : keep_guard, created);
    signals_restore(&before);
    errno = failure;
    if (failure)
        return error_from_errno("cannot start a thread");
    room_guard_be_lenient(true);
    meter = NULL;
    struct guard *guard = *started = g_steal_pointer(&created);
    if (!at_once)
        return launch(guard);
    while (!guard->is_launched)
        clock_sleep(POLL_INTERVAL);
    return g_steal_pointer(&guard->launch_error);
}

void guard_note_traced(struct guard *guard, bool is_traced)
{
    if (guard)
        guard->is_traced = is_traced;
}

void guard_note_found(struct guard *guard, uint64_t objects)
{
    if (guard)
        guard->found = MAX(guard->found, objects);
}

bool guard_is_pausing(const struct guard *guard)
{
    return guard && guard->is_pausing;
}

struct error *guard_stop(struct guard *guard)
{
    guard->is_over = true;
    pthread_join(guard->thread, NULL);
    room_guard_be_lenient(false);
    log_debug("snapshot: at least %" PRIu64 " MiB stayed free", guard->least_room >> 20);
    guard->terms->pause = MAX(guard->terms->pause, guard->later_pause);
    struct error *error = guard->error;
    room_meter_destroy(guard->meter);
    g_free(guard);
    return error;
}
