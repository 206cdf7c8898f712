/* `report --budget` and `diff --fail-above`: limits whose passing gives exit status 3. */
#pragma once

#include "analysis/measures.h"
#include "command.h"

struct limits {
    const char *option;
    bool is_set[SORT_COUNT];
    uint64_t budget[SORT_COUNT];
    double max_rise; /* in percent, under --fail-above */
};

MUST_CHECK struct error *limits_parse_budget(const struct invocation *invocation,
                                             struct limits *limits);
MUST_CHECK struct error *limits_parse_rise(const struct invocation *invocation,
                                           struct limits *limits);
/* Fails if the profile lacks a figure that has a limit, which must never pass unseen. */
MUST_CHECK struct error *limits_check_figures(const struct limits *limits,
                                              const struct profile *profile);

/* Each says which limits were passed, and returns the exit status. */
int limits_judge_budget(const struct limits *limits, const struct profile *profile);
int limits_judge_rise(const struct limits *limits, const struct profile *before,
                      const struct profile *after);
