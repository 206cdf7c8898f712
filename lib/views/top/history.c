#include "views/top/history.h"

#include <math.h>
#include <string.h>

#include "analysis/growth.h"
#include "base/clock.h"
#include "base/numbers.h"

struct series {
    struct group group; /* first, since it is also the key */
    uint64_t allocated_before;
    uint64_t bytes_before;
    float held[GROWTH_READINGS]; /* the history's `grown`, oldest first */
};

static guint series_hash(const void *key)
{
    const struct group *group = key;
    return (g_direct_hash(group->place) * 31 + g_direct_hash(group->class_name)) * 31 +
           (guint)group->line;
}

static gboolean series_equal(const void *left, const void *right)
{
    return group_compare_names(left, right) == 0;
}

struct history *history_create(void)
{
    struct history *history = g_new0(struct history, 1);
    history->points = g_array_new(FALSE, FALSE, sizeof(struct history_point));
    history->counts = g_array_new(FALSE, FALSE, sizeof(struct history_point));
    history->no_profile = profile_create();
    history->names = catalog_create(history->no_profile);
    for (size_t by = 0; by < G_N_ELEMENTS(history->series); by++)
        history->series[by] = g_hash_table_new_full(series_hash, series_equal, g_free, NULL);
    return history;
}

static void drop_profile(struct history *history)
{
    g_clear_pointer(&history->catalog, catalog_destroy);
    g_clear_pointer(&history->profile, profile_destroy);
}

void history_destroy(struct history *history)
{
    drop_profile(history);
    for (size_t by = 0; by < G_N_ELEMENTS(history->series); by++)
        g_hash_table_unref(history->series[by]);
    catalog_destroy(history->names);
    profile_destroy(history->no_profile);
    g_array_unref(history->counts);
    g_array_unref(history->points);
    g_free(history);
}

static const struct history_point *point_of_age(const GArray *points, guint age)
{
    return &g_array_index(points, struct history_point,
                          points->len - 1 - MIN(age, points->len - 1));
}

const struct history_point *history_point(const struct history *history, guint age)
{
    return point_of_age(history->points, age);
}

static double per_second(double change, uint64_t from, uint64_t to)
{
    return to > from ? change * SECONDS(1) / (double)(to - from) : NAN;
}

static double rate_between(uint64_t before, uint64_t now, uint64_t from, uint64_t to)
{
    return per_second((double)rise(before, now), from, to);
}

static double rate_of(const struct history *history, uint64_t before, uint64_t now)
{
    return rate_between(before, now, history_point(history, 1)->at, history_point(history, 0)->at);
}

/* The first third of a short history is left out, since even garbage grows from nothing. */
static guint half_window(const struct history *history)
{
    guint count = history->counts->len;
    return count < 2 ? 0 : MAX(count / 3, 1);
}

static double growth_of(const struct history *history, const float *held)
{
    guint half = half_window(history);
    if (!half || !history->totals.known[history->grown])
        return NAN;
    float earlier = INFINITY, later = INFINITY;
    for (guint age = 0; age < half; age++) {
        later = MIN(later, held[GROWTH_READINGS - 1 - age]);
        earlier = MIN(earlier, held[GROWTH_READINGS - 1 - half - age]);
    }
    return per_second((double)later - earlier, point_of_age(history->counts, 2 * half - 1)->at,
                      point_of_age(history->counts, half - 1)->at);
}

static void advance_series(G_GNUC_UNUSED void *key, void *value, void *counted)
{
    struct series *series = value;
    struct group *group = &series->group;
    series->allocated_before = group->allocated;
    series->bytes_before = group->allocated_bytes;
    memset(group->counts, 0, sizeof(group->counts));
    group->allocated = series->allocated_before;
    group->allocated_bytes = series->bytes_before;
    if (counted) {
        memmove(series->held, series->held + 1, sizeof(series->held) - sizeof(*series->held));
        series->held[GROWTH_READINGS - 1] = 0;
    }
}

static const struct name *lasting_name(struct history *history, const struct name *name)
{
    return name ? catalog_intern(history->names, name->bytes) : NULL;
}

static void extend_series(struct history *history, enum report_grouping by)
{
    bool counted = history->totals.known[history->grown];
    g_hash_table_foreach(history->series[by], advance_series, GINT_TO_POINTER(counted));
    g_autoptr(GArray) groups = groups_collect(history->profile, history->catalog, by);
    for (guint i = 0; i < groups->len; i++) {
        struct group group = g_array_index(groups, struct group, i);
        group.place = lasting_name(history, group.place);
        group.class_name = lasting_name(history, group.class_name);
        struct series *series = g_hash_table_lookup(history->series[by], &group);
        if (!series) {
            series = g_new0(struct series, 1);
            series->group = group;
            g_hash_table_add(history->series[by], series);
        }
        series->group = group;
        if (counted)
            series->held[GROWTH_READINGS - 1] = (float)group.counts[history->grown];
    }
}

static uint64_t gc_figure(const struct trace_table *table, const char *column)
{
    int64_t value = trace_row_get(table->rows->pdata[0], trace_table_find_column(table, column));
    return (uint64_t)MAX(value, 0);
}

static void add_gc(struct history *history, struct history_point *point)
{
    history->has_gc = false;
    for (guint i = 0; i < history->profile->processes->len; i++) {
        const struct process_profile *process = history->profile->processes->pdata[i];
        const struct trace_table *table = traces_find(process->traces, "gc", "");
        history->has_gc |= table != NULL;
        if (!table || table->rows->len == 0)
            continue;
        point->gc_runs = count_sum(point->gc_runs, gc_figure(table, "calls"));
        point->gc_major_runs = count_sum(point->gc_major_runs, gc_figure(table, "major"));
        point->gc_time = count_sum(point->gc_time, gc_figure(table, "time"));
    }
}

static void append_point(GArray *points, struct history_point point, guint most)
{
    if (points->len == most)
        g_array_remove_index(points, 0);
    g_array_append_val(points, point);
}

static void update_growth(struct history *history)
{
    const GArray *counts = history->counts;
    guint half = half_window(history);
    float held[GROWTH_READINGS] = {0};
    for (guint age = 0; age < 2 * half; age++)
        held[GROWTH_READINGS - 1 - age] = (float)point_of_age(counts, age)->counts[history->grown];
    history->growth = growth_of(history, held);
    history->growth_has_garbage = false;
    if (isnan(history->growth))
        return;
    const struct history_point *latest = point_of_age(counts, 0);
    history->growth_span = latest->at - point_of_age(counts, 2 * half - 1)->at;
    history->growth_has_garbage = history->grown == SORT_RETAINED && history->has_gc &&
                                  history->growth > 0 &&
                                  latest->gc_runs == point_of_age(counts, half)->gc_runs;
}

/* Whether the reading follows on from the last. A reset of one worker shows only in the total. */
static bool continues(const struct history *history, const struct profile *profile,
                      const struct totals *totals)
{
    if (!history->profile)
        return false;
    const struct process_profile *before = history->profile->processes->pdata[0];
    const struct process_profile *now = profile->processes->pdata[0];
    return now->started_at == before->started_at && now->duration >= before->duration &&
           totals->allocated >= history->totals.allocated;
}

static void start_again(struct history *history)
{
    for (size_t by = 0; by < G_N_ELEMENTS(history->series); by++)
        g_hash_table_remove_all(history->series[by]);
    g_array_set_size(history->points, 0);
    g_array_set_size(history->counts, 0);
}

/*
 * Counts an exited worker as retaining nothing, or a cluster that replaces its workers would seem
 * to leak.
 */
static void free_exited_children(struct profile *profile)
{
    const struct process_profile *master = profile->processes->pdata[0];
    for (guint i = 1; master->state == STATE_ATTACHED && i < profile->processes->len; i++) {
        struct process_profile *child = profile->processes->pdata[i];
        if (child->state != STATE_EXITED)
            continue;
        child->retained_known = true;
        child->has_survivors = master->has_survivors;
        child->has_retained_bytes = master->has_retained_bytes;
        child->dropped_retained = child->dropped_retained_bytes = 0;
        child->dropped_survivors = child->dropped_survivor_bytes = 0;
        for (guint j = 0; j < child->rows->len; j++) {
            struct profile_row *row = &g_array_index(child->rows, struct profile_row, j);
            row->retained = row->retained_bytes = row->survivors = row->survivor_bytes = 0;
        }
    }
}

static void choose_grown(struct history *history)
{
    for (enum report_sort measure = 0; measure < SORT_COUNT; measure++)
        history->ever_known[measure] |= history->totals.known[measure];
    enum report_sort grown = growth_measure(history->ever_known);
    if (grown != history->grown)
        g_array_set_size(history->counts, 0);
    history->grown = grown;
}

static struct history_point point_of_reading(const struct history *history, uint64_t rss_bytes)
{
    const struct process_profile *first = history->profile->processes->pdata[0];
    struct history_point point = {
        .at = first->duration, .rss_bytes = rss_bytes, .rate = NAN, .byte_rate = NAN};
    counts_add(point.counts, history->totals.counts);
    if (history->points->len == 0)
        return point;
    const struct history_point *before = history_point(history, 0);
    for (enum report_sort measure = 0; measure < SORT_COUNT; measure++) {
        if (!history->totals.known[measure])
            point.counts[measure] = before->counts[measure];
    }
    point.rate = rate_between(before->allocated, point.allocated, before->at, point.at);
    point.byte_rate =
        rate_between(before->allocated_bytes, point.allocated_bytes, before->at, point.at);
    return point;
}

void history_add(struct history *history, struct profile *profile, uint64_t rss_bytes)
{
    free_exited_children(profile);
    struct totals totals = totals_of_profile(profile);
    if (!continues(history, profile, &totals))
        start_again(history);
    drop_profile(history);
    history->profile = profile;
    history->catalog = catalog_create(profile);
    history->totals = totals;

    choose_grown(history);
    struct history_point point = point_of_reading(history, rss_bytes);
    add_gc(history, &point);
    append_point(history->points, point, HISTORY_POINTS);
    if (totals.known[history->grown])
        append_point(history->counts, point, GROWTH_READINGS / 2 * 3);
    update_growth(history);
    for (size_t by = 0; by < G_N_ELEMENTS(history->series); by++)
        extend_series(history, by);
}

enum report_sort history_figure_of(const struct history *history, enum measure measure)
{
    static const enum report_sort figures[MEASURE_COUNT] = {
        [MEASURE_RETAINED_BYTES] = SORT_BYTES,
        [MEASURE_RETAINED] = SORT_RETAINED,
        [MEASURE_SURVIVOR_BYTES] = SORT_SURVIVOR_BYTES,
        [MEASURE_SURVIVORS] = SORT_SURVIVORS,
        [MEASURE_PEAK] = SORT_PEAK,
        [MEASURE_BYTE_RATE] = SORT_ALLOCATED_BYTES,
        [MEASURE_RATE] = SORT_ALLOCATED,
        [MEASURE_ALLOCATED_BYTES] = SORT_ALLOCATED_BYTES,
        [MEASURE_ALLOCATED] = SORT_ALLOCATED,
    };
    return measure == MEASURE_GROWTH ? history->grown : figures[measure];
}

double trend_rate(const struct trend *trend, enum measure measure)
{
    if (measure == MEASURE_GROWTH)
        return trend->growth;
    return measure == MEASURE_RATE ? trend->rate : trend->byte_rate;
}

struct ordering {
    enum measure measure;
    enum report_sort figure;
};

static int compare_trends(const void *left, const void *right, void *context)
{
    const struct trend *a = left, *b = right;
    const struct ordering *by = context;
    int order =
        is_rate(by->measure) ? COMPARE(trend_rate(b, by->measure), trend_rate(a, by->measure)) : 0;
    if (!order)
        order = counts_compare(a->group.counts, b->group.counts, by->figure);
    return order ? order : group_compare_names(&a->group, &b->group);
}

GArray *history_trends(const struct history *history, enum report_grouping by, enum measure order)
{
    GArray *trends = g_array_new(FALSE, FALSE, sizeof(struct trend));
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, history->series[by]);
    for (void *key; g_hash_table_iter_next(&iterator, &key, NULL);) {
        const struct series *series = key;
        struct trend trend = {series->group,
                              rate_of(history, series->allocated_before, series->group.allocated),
                              rate_of(history, series->bytes_before, series->group.allocated_bytes),
                              growth_of(history, series->held)};
        g_array_append_val(trends, trend);
    }
    g_array_sort_with_data(trends, compare_trends,
                           &(struct ordering){order, history_figure_of(history, order)});
    return trends;
}
