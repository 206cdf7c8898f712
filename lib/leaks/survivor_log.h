/* Counts, now and then through the wait, the recorded objects that have outlived collections. */
#pragma once

#include "leaks/trend.h"
#include "recording/live.h"

/* The objects of one line and class. */
struct survivor_site {
    struct leak_site site;      /* `retained` and `bytes` are what its survivors have gained */
    struct heap_totals present; /* all that it has gained by the last count, garbage too */
    bool is_rising;             /* to the end of the wait, with no fall on the way */
};

struct survivor_log;

/* Without `is_new`, the recording has older objects, and a first count is made at once. */
struct survivor_log *survivor_log_create(struct live *live, bool is_new);
void survivor_log_destroy(struct survivor_log *log);

/* Counts if that is due, or with `is_last`. Counting takes at most a tenth of the time. */
void survivor_log_poll(struct survivor_log *log, bool is_last);
/* Gives struct survivor_site for those that have gained, with names that `leaks` owns. */
MUST_CHECK struct error *survivor_log_sites(const struct survivor_log *log,
                                            const struct table_source *source, struct leaks *leaks,
                                            GArray **sites);
