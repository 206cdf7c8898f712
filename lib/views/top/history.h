/* Turns successive readings of one recording into rates. */
#pragma once

#include "analysis/grouping.h"
#include "analysis/totals.h"

/*
 * Retained counts include garbage, so they rise and fall with each GC. Growth therefore compares
 * the lowest count in the later half of this many readings with the lowest in the earlier half.
 */
#define GROWTH_READINGS 30
#define HISTORY_POINTS 120

enum measure {
    MEASURE_RATE,
    MEASURE_ALLOCATED,
    MEASURE_GROWTH,
    MEASURE_RETAINED,
    MEASURE_COUNT,
};

/* Rates are objects a second, and NAN until they are known. */
struct trend {
    struct group group; /* its names last as long as the history */
    double rate;
    double growth;
};

/* The whole process at one reading. */
struct history_point {
    uint64_t at;
    uint64_t allocated;
    uint64_t retained;
    uint64_t rss_bytes; /* 0 if it is not known */
    uint64_t gc_runs;
    uint64_t gc_major_runs;
    uint64_t gc_time;
    double rate;
};

struct history {
    /* The latest reading. */
    struct profile *profile;
    struct catalog *catalog;
    struct totals totals;
    bool has_gc;

    GArray *points;       /* struct history_point, oldest first */
    double growth;        /* of all retained objects */
    uint64_t growth_span; /* the time that it was taken over */
    bool growth_has_garbage;

    /* Private. */
    struct profile *no_profile;
    struct catalog *names;
    GHashTable *series[BY_STACK]; /* by grouping */
    GArray *counts;               /* struct history_point: those with a retained count */
};

struct history *history_create(void);
void history_destroy(struct history *history);
DEFINE_SCOPED(history)

/* Takes the profile. If the recording was reset since the last one, the history starts again. */
void history_add(struct history *history, struct profile *profile, uint64_t rss_bytes);
/* The point `age` readings ago, or the oldest. There must be one. */
const struct history_point *history_point(const struct history *history, guint age);
/* Returns struct trend, largest first. `by` is any but BY_STACK. */
GArray *history_trends(const struct history *history, enum report_grouping by, enum measure order);
bool history_is_estimated(const struct history *history, enum report_grouping by);
