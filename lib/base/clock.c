#include "base/clock.h"

#include <errno.h>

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

uint64_t clock_cpu_in(const struct rusage *usage)
{
    return SECONDS(usage->ru_utime.tv_sec + usage->ru_stime.tv_sec) +
           (uint64_t)(usage->ru_utime.tv_usec + usage->ru_stime.tv_usec) * 1000;
}

struct timespec clock_timespec(uint64_t time)
{
    return (struct timespec){(time_t)(time / SECONDS(1)), (long)(time % SECONDS(1))};
}

void clock_sleep(uint64_t duration)
{
    struct timespec until = clock_timespec(clock_monotonic() + duration);
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL) == EINTR)
        continue;
}
