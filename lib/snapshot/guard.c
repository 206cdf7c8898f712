#include "snapshot/guard.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>

#include "base/clock.h"
#include "base/signals.h"
#include "snapshot/spare_memory.h"

#define POLL_INTERVAL MILLISECONDS(2)
#define MAX_LOOK_INTERVAL MILLISECONDS(20)
#define LOOKS_PER_LEASE 16
#define LIFETIME_PER_GIBIBYTE SECONDS(60)

struct guard {
    const struct process *original;
    const struct launch *launch;
    pthread_t thread;
    atomic_bool is_over;
    struct error *error;
};

static void *keep_guard(void *argument)
{
    struct guard *guard = argument;
    pid_t pid = guard->original->pid;
    uint64_t private_bytes = guard->launch->private_bytes;
    uint64_t deadline = clock_monotonic() + ((private_bytes >> 30) + 2) * LIFETIME_PER_GIBIBYTE;
    for (uint64_t next_look = 0; !guard->is_over && !guard->error; clock_sleep(POLL_INTERVAL)) {
        uint64_t now = clock_monotonic();
        if (now < next_look)
            continue;
        struct room room = room_meter_read(guard->launch->meter);
        uint64_t lease = spare_memory_lease(&room, private_bytes);
        next_look = now + MIN(lease / LOOKS_PER_LEASE, MAX_LOOK_INTERVAL);
        launch_renew(guard->original, guard->launch, lease);
        guard->error = now < deadline
                           ? spare_memory_recheck(pid, &room, private_bytes)
                           : error_create("gave up the snapshot of process %d, which was taking "
                                          "minutes; try again when the machine is less busy",
                                          pid);
        if (guard->error)
            kill(guard->launch->copy, SIGKILL);
    }
    return NULL;
}

struct error *guard_start(const struct process *original, const struct launch *launch,
                          struct guard **result)
{
    g_autofree struct guard *guard = g_new0(struct guard, 1);
    guard->original = original;
    guard->launch = launch;
    sigset_t before = signals_block_all();
    int failure = pthread_create(&guard->thread, NULL, keep_guard, guard);
    signals_restore(&before);
    errno = failure;
    if (failure)
        return error_from_errno("cannot start a thread");
    *result = g_steal_pointer(&guard);
    return NULL;
}

struct error *guard_stop(struct guard *guard)
{
    guard->is_over = true;
    pthread_join(guard->thread, NULL);
    struct error *error = guard->error;
    g_free(guard);
    return error;
}
