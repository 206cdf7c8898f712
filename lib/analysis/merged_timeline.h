/* The timelines of all processes as one, with weights applied. */
#pragma once

#include "analysis/grouping.h"

struct moment {
    uint64_t at; /* since the earliest recording started */
    uint64_t rss_bytes;
    uint64_t live_objects;
    uint64_t allocated;
    uint64_t retained;
    GArray *sites; /* struct group, most retained first; only `retained` is counted */
};

/* Returns struct moment, oldest first. */
GArray *timeline_collect(const struct profile *profile, struct catalog *catalog);
/*
 * Processes are checkpointed one after another, so only the last moment of each round has all their
 * counts. This keeps those moments. The result shares the sites of `timeline`.
 */
GArray *timeline_whole_moments(const GArray *timeline, const struct profile *profile);
