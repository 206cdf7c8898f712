/* Times are nanoseconds in a uint64_t. */
#pragma once

#include <stdint.h>
#include <sys/resource.h>
#include <time.h>

#define MILLISECONDS(n) ((uint64_t)(n)*1000000U)
#define SECONDS(n) ((uint64_t)(n)*1000000000U)

uint64_t clock_monotonic(void);
uint64_t clock_unix(void);
uint64_t clock_since_boot(void);
uint64_t clock_cpu_used(void);
uint64_t clock_cpu_in(const struct rusage *usage);
struct timespec clock_timespec(uint64_t time);
/* A signal does not cut it short. */
void clock_sleep(uint64_t duration);
