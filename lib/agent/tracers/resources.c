/* Calls getrusage(), since /proc forgets the threads that have ended, and the process at exit. */
#include <linux/resource.h>

#include "agent/tracers/tracer.h"

#define TICKS_BETWEEN_READINGS 64
#define BLOCK_SIZE 512

#define NANOSECONDS(time) ((uint64_t)(time).tv_sec * 1000000000 + (uint64_t)(time).tv_usec * 1000)

void resources_tick(bool exiting)
{
    struct trace_header *header = trace_header();
    uint32_t since = header->outside.resets + 1;
    bool is_first = header->usage_since != since;
    struct rusage usage = {0};
    if ((!is_first && !exiting && ++trace_scratch()->ticks % TICKS_BETWEEN_READINGS) ||
        arch_system_call(__NR_getrusage, RUSAGE_SELF, (uint64_t)&usage, 0) != 0)
        return;

    uint64_t *figures = header->usage;
    figures[USAGE_USER_TIME] = NANOSECONDS(usage.ru_utime);
    figures[USAGE_SYSTEM_TIME] = NANOSECONDS(usage.ru_stime);
    figures[USAGE_MINOR_FAULTS] = usage.ru_minflt;
    figures[USAGE_MAJOR_FAULTS] = usage.ru_majflt;
    figures[USAGE_VOLUNTARY_SWITCHES] = usage.ru_nvcsw;
    figures[USAGE_INVOLUNTARY_SWITCHES] = usage.ru_nivcsw;
    figures[USAGE_BYTES_READ] = usage.ru_inblock * BLOCK_SIZE;
    figures[USAGE_BYTES_WRITTEN] = usage.ru_oublock * BLOCK_SIZE;
    if (is_first) {
        __builtin_memcpy(header->first_usage, figures, sizeof(header->first_usage));
        ATOMIC_STORE(header->usage_since, since);
    }
    figures[USAGE_PEAK_RSS] = usage.ru_maxrss * 1024;
}
