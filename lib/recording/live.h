/* A recording whose tables are still in its target. */
#pragma once

#include "recording/timeline_points.h"
#include "tables/decode.h"

struct live {
    struct process *process; /* not owned */
    struct area area;
    struct table_source source;
    struct census *census;       /* the latest, or NULL */
    uint64_t rss_bytes;          /* when that was taken */
    struct census *with_garbage; /* one taken just before it, if it is from a snapshot; or NULL */

    /* Only the keeper has these. Any other reader finds the first two in the state folder. */
    struct peak *peak;
    const GArray *rss;                 /* struct rss_point, since boot; not owned */
    struct site_history *site_history; /* not owned */

    /* For the profile of one spike: a peak from before this time gives way to that one, or none. */
    uint64_t peak_since;
    const struct peak *lower_peak; /* not owned */
};

/* Sets `*live` to NULL if the process has none. */
MUST_CHECK struct error *live_find(struct process *process, struct live **live);
void live_destroy(struct live *live);
DEFINE_SCOPED(live)

enum live_state {
    LIVE_RECORDING,
    LIVE_CLOSED, /* a detach has begun, or is done */
    LIVE_GONE,
};

enum live_state live_state(const struct live *live);
/* Whether rows have been renumbered since live_find() or the latest count. */
bool live_was_emptied(const struct live *live);
/* Counts the retained objects anew, if it is still recording. After false the last count stands. */
bool live_count_retained(struct live *live);
/* Stores the tracers' readings from /proc in the tables, should the target die. Needs the lock. */
void live_stop_tracers(const struct live *live);
MUST_CHECK struct error *live_reset_tracers(const struct live *live);
/* Lets the tables grow only as far as `room` free bytes allow. Returns their limit. */
uint64_t live_fit_tables(const struct live *live, const struct agent_shared *header, uint64_t room);
/*
 * Takes stacks at this interval from now on. The stacks then differ in weight, so the recording
 * reports that it has none.
 */
MUST_CHECK struct error *live_vary_stacks(const struct live *live, uint32_t interval);
/* What memprof has added to the process. */
uint64_t live_bytes_in_use(const struct live *live);
/* `earlier`, which may be NULL, gives the timeline so far. */
MUST_CHECK struct error *live_profile(const struct live *live,
                                      const struct process_profile *earlier,
                                      struct process_profile **profile);
