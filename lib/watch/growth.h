/*
 * Tells lasting growth from a spike, a single step and a warm-up, at any speed. It follows the
 * floor of the RSS, which is its lowest reading in a few seconds, and notes each step up of that.
 */
#pragma once

#include "profile/profile.h"

#define MAX_GROWTH_STEPS 16

/* It starts as zeros. */
struct growth {
    uint64_t recent_rate; /* of the floor in the last period, in bytes a second */

    /* Private. */
    struct rss_point steps[MAX_GROWTH_STEPS]; /* the oldest first */
    unsigned step_count;
    struct rss_point period; /* its start, and its floor so far */
    uint64_t last_floor;
};

/* In both functions, `gain` is the growth in bytes that is worth an analysis. */
void growth_add(struct growth *growth, struct rss_point reading, uint64_t gain);
/* In bytes a second, if the growth is lasting; else 0. */
uint64_t growth_lasting_rate(const struct growth *growth, uint64_t gain);
/* Only further growth will count. */
void growth_forget(struct growth *growth);
