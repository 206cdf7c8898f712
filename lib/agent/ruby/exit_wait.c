#include "agent/ruby/exit_wait.h"

#include <linux/time_types.h>

#include "agent/core/agent.h"

#define POLL_MILLISECONDS 5

void exit_wait(void)
{
    struct exit_wait *wait = &control.tracing.exit_wait;
    uint32_t known = 0;
    for (uint32_t idle = 0; idle < EXIT_LEASE_MILLISECONDS; idle += POLL_MILLISECONDS) {
        uint32_t lease = ATOMIC_LOAD(wait->lease);
        if (!lease || ATOMIC_LOAD(wait->is_released) || !control.gate)
            break;
        idle = lease == known ? idle : 0;
        known = lease;
        ATOMIC_STORE(wait->is_waiting, true);
        struct __kernel_timespec interval = {.tv_nsec = POLL_MILLISECONDS * 1000000LL};
        arch_system_call(__NR_nanosleep, (uint64_t)&interval, 0, 0);
    }
    ATOMIC_STORE(wait->is_waiting, false);
}
