#include "agent/ruby/exit_wait.h"

#include <linux/futex.h>
#include <linux/time_types.h>

#include "agent/core/agent.h"

#define POLL_MILLISECONDS 5

/* No seccomp check comes before this wait, so it uses a call that Ruby cannot do without. */
static void sleep_briefly(void)
{
    uint32_t never_woken = 0;
    struct __kernel_timespec interval = {.tv_nsec = POLL_MILLISECONDS * 1000000LL};
    arch_system_call_4(__NR_futex, (uint64_t)&never_woken, FUTEX_WAIT_PRIVATE, 0,
                       (uint64_t)&interval);
}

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
        sleep_briefly();
    }
    ATOMIC_STORE(wait->is_waiting, false);
}
