/* The timelines of all processes as one, with weights applied. */
#pragma once

#include "analysis/grouping.h"

struct moment {
    uint64_t at; /* since the earliest recording started */
    uint64_t rss_bytes;
    uint64_t live_objects;
    uint64_t lag;    /* about how many objects were allocated since the processes' latest counts */
    MEASURED_COUNTS; /* all but the peak */
    GArray *sites;   /* struct group, most retained first, with only what is retained or survives */
};

/* A step in the sums that is no growth and no freeing. */
struct membership_change {
    uint64_t at;
    const struct process_profile *process;
    bool joins; /* or else leaves */
};

/* Returns struct moment, oldest first. */
GArray *timeline_collect(const struct profile *profile, struct catalog *catalog);
/* Returns struct rss_point, oldest first: every reading, summed over the processes. */
GArray *timeline_collect_rss(const struct profile *profile);
/* Those of them that fill the gaps of over a second in `timeline`, and the highest. */
GArray *timeline_rss_between(const GArray *timeline, const struct profile *profile);
/*
 * Processes are counted one after another, so most moments have old counts for some of them, and
 * the next seems to jump. This keeps the other moments. The result shares the sites of `timeline`.
 */
GArray *timeline_whole_moments(const GArray *timeline, const struct profile *profile);
/* Returns struct membership_change, oldest first. */
GArray *timeline_membership_changes(const struct profile *profile);
/* Says that the figures are sums, and when processes joined or left; NULL for one process. */
char *timeline_sentence_of_sums(const struct profile *profile);
