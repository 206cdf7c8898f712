#include "snapshot/guard.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>

#include "base/clock.h"
#include "base/signals.h"
#include "snapshot/spare_memory.h"

#define NAP MILLISECONDS(2)
#define NAPS_BETWEEN_LOOKS 10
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
    uint64_t gibibytes = process_private_bytes(guard->original) >> 30;
    uint64_t deadline = clock_monotonic() + (gibibytes + 2) * LIFETIME_PER_GIBIBYTE;
    for (int naps = 1; !guard->is_over && !guard->error; naps++) {
        clock_sleep(NAP);
        if (naps % NAPS_BETWEEN_LOOKS)
            continue;
        launch_renew(guard->original, guard->launch);
        guard->error = clock_monotonic() < deadline
                           ? spare_memory_watch(guard->original)
                           : error_create("gave up the snapshot of process %d, which was taking "
                                          "minutes; try again when the machine is less busy",
                                          guard->original->pid);
    }
    if (guard->error)
        kill(guard->launch->copy, SIGKILL);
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
