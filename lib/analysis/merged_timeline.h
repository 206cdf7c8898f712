/* The timelines of all processes as one, with weights applied. */
#pragma once

#include "analysis/grouping.h"

struct moment {
    uint64_t at; /* since the earliest recording started */
    uint64_t rss_bytes;
    uint64_t live_objects;
    MEASURED_COUNTS; /* all but the peak */
    GArray *sites;   /* struct group, most retained first, with only what is retained or survives */
};

/* Returns struct moment, oldest first. */
GArray *timeline_collect(const struct profile *profile, struct catalog *catalog);
/* Returns struct rss_point, oldest first: every reading, summed over the processes. */
GArray *timeline_collect_rss(const struct profile *profile);
/* Those of them that fill the gaps of over a second in `timeline`, and the highest. */
GArray *timeline_rss_between(const GArray *timeline, const struct profile *profile);
/*
 * Processes are checkpointed one after another, so only the last moment of each round has all their
 * counts. This keeps those moments. The result shares the sites of `timeline`.
 */
GArray *timeline_whole_moments(const GArray *timeline, const struct profile *profile);
