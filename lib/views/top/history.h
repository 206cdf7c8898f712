/* Turns successive readings of one recording into rates. */
#pragma once

#include "analysis/grouping.h"
#include "analysis/totals.h"

/*
 * Even survivors rise and fall, since the old garbage among them goes only at a major GC. Growth
 * therefore compares the lowest figure in the later half of this many readings with the lowest in
 * the earlier half.
 */
#define GROWTH_READINGS 30
#define HISTORY_POINTS 120

/* The columns, from left to right. One in bytes is followed by its count of objects. */
enum measure {
    MEASURE_RETAINED_BYTES,
    MEASURE_RETAINED,
    MEASURE_SURVIVOR_BYTES,
    MEASURE_SURVIVORS,
    MEASURE_GROWTH,
    MEASURE_PEAK,
    MEASURE_BYTE_RATE,
    MEASURE_RATE,
    MEASURE_ALLOCATED_BYTES,
    MEASURE_ALLOCATED,
    MEASURE_COUNT,
};

/* Rates are by the second, and NAN until they are known. */
struct trend {
    struct group group; /* its names last as long as the history */
    double rate;
    double byte_rate;
    double growth;
};

static inline bool is_rate(enum measure measure)
{
    return measure == MEASURE_GROWTH || measure == MEASURE_BYTE_RATE || measure == MEASURE_RATE;
}

/* The measure must be a rate. */
double trend_rate(const struct trend *trend, enum measure measure);

/* The whole process at one reading. */
struct history_point {
    uint64_t at;
    MEASURED_COUNTS;
    uint64_t rss_bytes; /* 0 if it is not known */
    uint64_t gc_runs;
    uint64_t gc_major_runs;
    uint64_t gc_time;
    double rate;
    double byte_rate;
};

struct history {
    /* The latest reading. */
    struct profile *profile;
    struct catalog *catalog;
    struct totals totals;
    bool has_gc;

    GArray *points;              /* struct history_point, oldest first */
    bool ever_known[SORT_COUNT]; /* a single reading can lack a figure */
    enum report_sort grown;      /* the figure that growth is of */
    double growth;               /* of its total */
    uint64_t growth_span;        /* the time that it was taken over */
    bool growth_has_garbage;

    /* Private. */
    struct profile *no_profile;
    struct catalog *names;
    GHashTable *series[BY_STACK]; /* by grouping */
    GArray *counts;               /* struct history_point: those that have `grown` */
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
/* The figure that a column shows, or is the rate of. */
enum report_sort history_figure_of(const struct history *history, enum measure measure);
