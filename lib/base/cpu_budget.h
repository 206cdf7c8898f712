/*
 * A token bucket for CPU time. It keeps some work to a fixed share of a CPU in the long run, and
 * its user decides how much debt a burst may run up.
 */
#pragma once

#include "base/clock.h"
#include "base/numbers.h"

struct cpu_budget {
    uint64_t duty;       /* the work may take one part in this many of a CPU */
    uint64_t paid_until; /* when the debt will be gone, by the monotonic clock */
};

static inline void cpu_budget_charge(struct cpu_budget *budget, uint64_t cpu_time)
{
    uint64_t now = clock_monotonic();
    budget->paid_until = now + rise(now, budget->paid_until) + cpu_time * budget->duty;
}

/* The CPU time that has been used ahead of the share. */
static inline uint64_t cpu_budget_debt(const struct cpu_budget *budget)
{
    return rise(clock_monotonic(), budget->paid_until) / budget->duty;
}
