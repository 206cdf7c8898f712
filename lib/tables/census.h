/*
 * Counts the objects that are still alive, by reading the heap and the shadow from outside. The
 * target is not stopped, so the count is exact only while it is idle; otherwise each page is as it
 * was when it was read. A count that overlaps a compaction is made again.
 */
#pragma once

#include "inject/area.h"

struct census {
    uint32_t epoch;
    uint64_t taken_since_boot;
    uint64_t live_objects;
    uint32_t row_capacity;
    uint32_t *retained;      /* by row; entry 0 counts the objects that were dropped */
    uint64_t *bytes;         /* likewise, if it was taken from a snapshot; else NULL */
    char *newborn_class;     /* of Ruby 1.8's latest object, or NULL */
    uint64_t newborn_number; /* how many objects the hooks had seen with that one */
};

/* NULL if the heap cannot be read, or the agent has not found it yet. */
struct census *census_take(const struct process *process, const struct area *area, uint32_t epoch);
/* Sets the last two members. They are stale once the hooks have seen another object. */
void census_name_newborn(struct census *census, const struct process *process,
                         const struct area *area);
/* The row that the shadow has for one slot, or 0. */
uint32_t census_row_of(const struct process *process, const struct area *area, uint64_t slot);
void census_destroy(struct census *census);
DEFINE_SCOPED(census)
