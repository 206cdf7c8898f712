/* Chooses when to run the analysis of `leaks`, on one process at a time, and what to report. */
#pragma once

#include "watch/job.h"
#include "watch/target.h"

/* It starts as zeros. */
struct analysis {
    struct job job;

    /* Private. */
    struct target *target;
    enum incident_reason reason;
    uint64_t wait;
    uint64_t began_at; /* since the Unix epoch */
    uint64_t deadline;
    uint64_t last_chance_rss; /* at which half of the room has gone, and the wait ends */
    bool is_confirming;
    bool is_hurried;
};

/* Collects the analysis that has ended, and starts the most pressing one. */
void analysis_step(struct analysis *analysis, struct watch *watch);
/* For when the watch ends. What it had found so far is kept. */
void analysis_stop(struct analysis *analysis);
