#include "base/clock.h"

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
    struct timespec length = {(time_t)(duration / SECONDS(1)), (long)(duration % SECONDS(1))};
    nanosleep(&length, NULL);
}
