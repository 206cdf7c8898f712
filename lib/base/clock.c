#include "base/clock.h"

#include <errno.h>
#include <time.h>

static uint64_t clock_read(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return SECONDS(now.tv_sec) + (uint64_t)now.tv_nsec;
}

uint64_t clock_monotonic(void)
{
    return clock_read(CLOCK_MONOTONIC);
}

uint64_t clock_unix(void)
{
    return clock_read(CLOCK_REALTIME);
}

uint64_t clock_since_boot(void)
{
    return clock_read(CLOCK_BOOTTIME);
}

uint64_t clock_cpu_used(void)
{
    return clock_read(CLOCK_PROCESS_CPUTIME_ID);
}

void clock_sleep(uint64_t duration)
{
    uint64_t end = clock_monotonic() + duration;
    struct timespec until = {(time_t)(end / SECONDS(1)), (long)(end % SECONDS(1))};
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL) == EINTR)
        continue;
}
