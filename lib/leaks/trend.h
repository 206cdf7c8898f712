/* Tells a leak from a cache or a queue, by how a holder's size went through the wait. */
#pragma once

#include "heap/leaks.h"

struct trend_point {
    uint64_t at;   /* nanoseconds */
    uint64_t work; /* allocations and stores so far, which tell an idle process from a level one */
    int64_t size;
};

struct trend_verdict {
    enum leak_trend trend;
    bool is_linear; /* it rose in every part of the wait alike, so even a small rise is a leak */
};

/* From a collection's length, a few times a second. */
struct trend_verdict trend_of_lengths(const struct trend_point *points, size_t count);
/* From a few snapshots. `turnover` is the share of one's new entries that the next had lost. */
struct trend_verdict trend_of_snapshots(const struct trend_point *points, size_t count,
                                        double turnover);

/* Whether a holder's entries grow themselves, which its length does not show. */
enum entry_growth {
    ENTRIES_STEADY,
    ENTRIES_UNMEASURED, /* it gained few entries, and no snapshot within the wait saw their sizes */
    ENTRIES_GROWING,
};

/* What is known of one holder. */
struct trend_evidence {
    struct trend_verdict by_snapshots;
    struct trend_verdict by_lengths;
    bool has_lengths;
    enum entry_growth entry_growth;
    enum leak_renewal renewal;
};

/* Lengths are read far more often than snapshots, and so decide if they stand for the holder. */
struct trend_verdict trend_weigh(const struct trend_evidence *evidence);
