/* The figures of one process or of all together, with weights applied. */
#pragma once

#include "analysis/measures.h"

struct totals {
    MEASURED_COUNTS;
    uint64_t dropped;
    uint64_t untracked;
    uint64_t seen;
    uint64_t counted; /* what is compared with Ruby's count: `allocated`, or if sampled `seen` */
    uint64_t vm_allocated;
    uint64_t missed_children;     /* that are in no figure */
    uint64_t unobserved_children; /* that ran for a time before they were recorded */
    uint64_t agent_bytes;
    uint64_t pause;
    uint64_t retained_at;
    bool sampled;
    bool stacks_sampled;
    bool stacks_thinned;
    bool vm_differs;      /* in some process, even if the sums happen to agree */
    bool estimate_is_off; /* some process has far more or fewer samples than `seen` predicts */
    /* Each of these holds for some process, and for every one that allocated anything. */
    bool vm_checked;
    bool retained_known;
    bool after_gc;
    bool has_stacks;
    bool known[SORT_COUNT];
};

struct totals totals_of_process(const struct process_profile *process);
struct totals totals_of_profile(const struct profile *profile);
/* Whether the rows of that grouping are scaled up from samples. */
bool rows_are_estimates(const struct totals *totals, enum report_grouping by);

/* Of the processes, the one that held most at its own peak, with those bytes; or NULL. */
const struct process_profile *profile_highest_peak(const struct profile *profile, uint64_t *bytes);
/* The most that any reading of the process showed; 0 if there is none. */
struct rss_point process_highest_rss(const struct process_profile *process);
/* Leaves out the children that were not recorded. */
guint profile_recorded_count(const struct profile *profile);
/* One allocation in this many was recorded, or had its stack taken. 0 if the processes differ. */
uint32_t profile_interval(const struct profile *profile, bool of_stacks);
