#include "analysis/merged_timeline.h"

#include "analysis/counts.h"
#include "analysis/totals.h"
#include "base/clock.h"
#include "render/figures.h"

/* Limits on a merged timeline. A single process's timeline is bounded when it is recorded. */
#define MAX_SUMMED_MOMENTS 256
#define MAX_SUMMED_SITES 64
#define MAX_SUMMED_RSS_POINTS 4096

/* A cluster's processes stop one after another, which must not look like memory being freed. */
#define SHUTDOWN_WINDOW SECONDS(1)
/* Likewise they are attached one after another, which must not look like growth. */
#define STARTUP_WINDOW SECONDS(10)
#define COUNTED_TOGETHER MILLISECONDS(200)
/* Processes whose recordings begin this close to the first are there from the start. */
#define ATTACHED_TOGETHER SECONDS(1)
/* A moment is out of date if its lag is over one part in this many of the rise that follows it. */
#define LAG_PART 4
#define MAX_CHANGES_NAMED 6

static const struct timeline_point *point_at(const struct process_profile *process, guint index)
{
    return &g_array_index(process->timeline, struct timeline_point, index);
}

static void moment_deinit(void *element)
{
    struct moment *moment = element;
    g_array_unref(moment->sites);
}

static struct moment *append_moment(GArray *moments, uint64_t at)
{
    struct moment moment = {.at = at, .sites = g_array_new(FALSE, FALSE, sizeof(struct group))};
    g_array_append_val(moments, moment);
    return &g_array_index(moments, struct moment, moments->len - 1);
}

/* What an ended process still adds: its allocations stay in the running total. */
static void add_allocated(struct moment *moment, const struct process_profile *process,
                          const struct timeline_point *point)
{
    count_add(&moment->allocated, point->allocated, process->sample);
    count_add(&moment->allocated_bytes, point->allocated_bytes, 1);
}

static void add_point(struct moment *moment, const struct profile *profile, struct catalog *catalog,
                      guint index, const struct timeline_point *point)
{
    const struct process_profile *process = profile->processes->pdata[index];
    add_allocated(moment, process, point);
    count_add(&moment->retained, point->retained, process->sample);
    count_add(&moment->survivors, point->survivors, process->sample);
    count_add(&moment->retained_bytes, point->retained_bytes, 1);
    count_add(&moment->survivor_bytes, point->survivor_bytes, 1);
    for (guint i = 0; point->sites && i < point->sites->len; i++) {
        const struct timeline_site *site = &g_array_index(point->sites, struct timeline_site, i);
        struct group group = {
            .place = catalog_file(catalog, index, site->file),
            .line = site->line,
            .class_name = catalog_name(catalog, index, site->class_name),
            .retained_bytes = site->retained_bytes,
            .survivor_bytes = site->survivor_bytes,
        };
        count_add(&group.retained, site->retained, process->sample);
        count_add(&group.survivors, site->survivors, process->sample);
        g_array_append_val(moment->sites, group);
    }
}

static void add_whole_process(struct moment *moment, const struct timeline_point *point)
{
    count_add(&moment->rss_bytes, point->rss_bytes, 1);
    count_add(&moment->live_objects, point->live_objects, 1);
}

/* Keeps the `limit` sites that retain most objects, and the `limit` with most survivor bytes. */
static void rank_sites(struct moment *moment, guint limit)
{
    g_autoptr(GArray) all = moment->sites;
    groups_merge(all);
    uint64_t least_bytes = 0;
    if (all->len > limit) {
        groups_sort(all, SORT_SURVIVOR_BYTES);
        least_bytes = g_array_index(all, struct group, limit).survivor_bytes;
    }
    groups_sort(all, SORT_RETAINED);
    moment->sites = g_array_new(FALSE, FALSE, sizeof(struct group));
    for (guint i = 0; i < all->len; i++) {
        const struct group *site = &g_array_index(all, struct group, i);
        if (i < limit || site->survivor_bytes > least_bytes)
            g_array_append_vals(moment->sites, site, 1);
    }
}

static int compare_times(const void *a, const void *b)
{
    return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

/* Takes wall-clock times, and returns at most `limit`: in order, evenly thinned, the last kept. */
static GArray *thin_times(GArray *all, size_t limit)
{
    g_array_sort(all, compare_times);
    GArray *chosen = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    size_t count = MIN(all->len, limit);
    for (size_t i = 0; i < count; i++) {
        uint64_t time = g_array_index(all, uint64_t, i * (all->len - 1) / MAX(count - 1, 1));
        if (chosen->len == 0 || time != g_array_index(chosen, uint64_t, chosen->len - 1))
            g_array_append_val(chosen, time);
    }
    return chosen;
}

static GArray *times_of_counts(const struct profile *profile)
{
    g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    for (guint i = 0; i < profile->processes->len; i++) {
        const struct process_profile *process = profile->processes->pdata[i];
        for (guint j = 0; j < process->timeline->len; j++) {
            uint64_t time = count_sum(process->started_at, point_at(process, j)->at);
            g_array_append_val(all, time);
        }
    }
    return thin_times(all, MAX_SUMMED_MOMENTS);
}

static uint64_t timeline_origin(const struct profile *profile)
{
    uint64_t origin = UINT64_MAX;
    for (guint i = 0; i < profile->processes->len; i++) {
        const struct process_profile *process = profile->processes->pdata[i];
        if (!process_profile_is_missing(process))
            origin = MIN(origin, process->started_at);
    }
    return origin == UINT64_MAX ? 0 : origin;
}

/*
 * A process joins the recording some time after its birth, and is first read later still. Until
 * then its first reading stands in, so that only a real birth shows as a step.
 */
static bool was_born(const struct process_profile *process, uint64_t time, uint64_t origin)
{
    bool was_there = process->started_at - origin <= STARTUP_WINDOW && !process->unobserved;
    return was_there || count_sum(time, process->unobserved) >= process->started_at;
}

static void add_uncounted(struct moment *moment, const struct process_profile *process,
                          uint64_t time)
{
    struct timeline_point first = *point_at(process, 0);
    const struct rss_point *readings = (const void *)process->rss->data;
    for (guint i = 0; i < process->rss->len &&
                      (i == 0 || count_sum(process->started_at, readings[i].at) <= time);
         i++)
        first.rss_bytes = readings[i].rss_bytes;
    add_whole_process(moment, &first);
}

static bool had_ended(const struct process_profile *process, uint64_t last_point, uint64_t time,
                      uint64_t last_time)
{
    if (process->state == STATE_ATTACHED && !process->incomplete)
        return false;
    uint64_t end = count_sum(process->started_at, MAX(process->duration, last_point));
    return time > end && last_time - end > SHUTDOWN_WINDOW;
}

/* Supposes that the process allocated evenly up to its count at index `next`. */
static void add_lag(struct moment *moment, const struct process_profile *process, guint next,
                    uint64_t time)
{
    if (next == process->timeline->len || time <= process->started_at)
        return;
    struct timeline_point from = next ? *point_at(process, next - 1) : (struct timeline_point){0};
    const struct timeline_point *to = point_at(process, next);
    uint64_t per_mille = (uint64_t)(1000.0 * (double)(time - process->started_at - from.at) /
                                    (double)(to->at - from.at));
    uint64_t gain = 0;
    count_add(&gain, rise(from.allocated, to->allocated), process->sample);
    count_add(&moment->lag, gain / 1000, (uint32_t)per_mille);
}

static void sum_processes(GArray *moments, const struct profile *profile, struct catalog *catalog)
{
    uint64_t origin = timeline_origin(profile);
    g_autoptr(GArray) times = times_of_counts(profile);
    g_autofree guint *points_passed = g_new0(guint, profile->processes->len);
    for (guint t = 0; t < times->len; t++) {
        uint64_t time = g_array_index(times, uint64_t, t);
        struct moment *moment = append_moment(moments, rise(origin, time));
        for (guint i = 0; i < profile->processes->len; i++) {
            const struct process_profile *process = profile->processes->pdata[i];
            guint count = process->timeline->len, *passed = &points_passed[i];
            while (*passed < count &&
                   count_sum(process->started_at, point_at(process, *passed)->at) <= time)
                ++*passed;
            add_lag(moment, process, *passed, time);
            if (*passed == 0) {
                if (count && was_born(process, time, origin))
                    add_uncounted(moment, process, time);
                continue;
            }
            const struct timeline_point *latest = point_at(process, *passed - 1);
            if (had_ended(process, point_at(process, count - 1)->at, time,
                          g_array_index(times, uint64_t, times->len - 1))) {
                add_allocated(moment, process, latest);
                continue;
            }
            add_whole_process(moment, latest);
            add_point(moment, profile, catalog, i, latest);
        }
        rank_sites(moment, MAX_SUMMED_SITES);
    }
}

GArray *timeline_collect(const struct profile *profile, struct catalog *catalog)
{
    GArray *moments = g_array_new(FALSE, FALSE, sizeof(struct moment));
    g_array_set_clear_func(moments, moment_deinit);
    if (profile->processes->len > 1) {
        sum_processes(moments, profile, catalog);
        return moments;
    }

    const struct process_profile *process = profile->processes->pdata[0];
    for (guint i = 0; i < process->timeline->len; i++) {
        struct moment *moment = append_moment(moments, point_at(process, i)->at);
        add_whole_process(moment, point_at(process, i));
        add_point(moment, profile, catalog, 0, point_at(process, i));
        rank_sites(moment, G_MAXUINT);
    }
    return moments;
}

/* Its own series together with the RSS at each count. */
static GArray *rss_of_process(const struct process_profile *process)
{
    GArray *points = g_array_copy(process->rss);
    for (guint i = 0; i < process->timeline->len; i++) {
        struct rss_point point = {point_at(process, i)->at, point_at(process, i)->rss_bytes};
        if (point.rss_bytes)
            g_array_append_val(points, point);
    }
    _Static_assert(offsetof(struct rss_point, at) == 0, "compare_times() reads the first member");
    g_array_sort(points, compare_times);
    return points;
}

static void add_rss(GArray *sums, const struct process_profile *process, const GArray *own,
                    uint64_t origin)
{
    const struct rss_point *points = (const void *)own->data;
    guint latest = 0;
    for (guint i = 0; own->len && i < sums->len; i++) {
        struct rss_point *sum = &g_array_index(sums, struct rss_point, i);
        uint64_t time = origin + sum->at;
        uint64_t last_time = origin + g_array_index(sums, struct rss_point, sums->len - 1).at;
        while (latest + 1 < own->len &&
               count_sum(process->started_at, points[latest + 1].at) <= time)
            latest++;
        if (was_born(process, time, origin) &&
            !had_ended(process, points[own->len - 1].at, time, last_time))
            count_add(&sum->rss_bytes, points[latest].rss_bytes, 1);
    }
}

GArray *timeline_collect_rss(const struct profile *profile)
{
    if (profile->processes->len == 1)
        return rss_of_process(profile->processes->pdata[0]);
    g_autoptr(GPtrArray) series = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    for (guint i = 0; i < profile->processes->len; i++) {
        const struct process_profile *process = profile->processes->pdata[i];
        GArray *own = rss_of_process(process);
        g_ptr_array_add(series, own);
        for (guint j = 0; j < own->len; j++) {
            uint64_t time =
                count_sum(process->started_at, g_array_index(own, struct rss_point, j).at);
            g_array_append_val(all, time);
        }
    }
    uint64_t origin = timeline_origin(profile);
    g_autoptr(GArray) times = thin_times(all, MAX_SUMMED_RSS_POINTS);
    GArray *sums = g_array_new(FALSE, FALSE, sizeof(struct rss_point));
    for (guint i = 0; i < times->len; i++) {
        uint64_t time = g_array_index(times, uint64_t, i);
        g_array_append_vals(sums, &(struct rss_point){.at = rise(origin, time)}, 1);
    }
    for (guint i = 0; i < profile->processes->len; i++)
        add_rss(sums, profile->processes->pdata[i], series->pdata[i], origin);
    return sums;
}

GArray *timeline_rss_between(const GArray *timeline, const struct profile *profile)
{
    g_autoptr(GArray) all = timeline_collect_rss(profile);
    const struct rss_point *points = (const void *)all->data;
    const struct moment *moments = (const void *)timeline->data;
    guint highest = 0;
    for (guint i = 0; i < all->len; i++)
        highest = points[i].rss_bytes > points[highest].rss_bytes ? i : highest;

    bool has_series = false;
    for (guint i = 0; i < profile->processes->len; i++)
        has_series |= ((const struct process_profile *)profile->processes->pdata[i])->rss->len > 0;
    GArray *chosen = g_array_new(FALSE, FALSE, sizeof(struct rss_point));
    uint64_t last = 0;
    for (guint i = 0, passed = 0; has_series && i < all->len; i++) {
        for (; passed < timeline->len && moments[passed].at <= points[i].at; passed++)
            last = moments[passed].at;
        bool is_needed = i == highest || i + 1 == all->len || points[i + 1].at - last > SECONDS(1);
        if (is_needed && points[i].at > last) {
            g_array_append_val(chosen, points[i]);
            last = points[i].at;
        }
    }
    return chosen;
}

GArray *timeline_whole_moments(const GArray *timeline, const struct profile *profile)
{
    const struct moment *moments = (const void *)timeline->data;
    guint count = timeline->len;
    uint64_t min_gap = 0;
    if (count && profile->processes->len > 1)
        min_gap = MIN(COUNTED_TOGETHER, (moments[count - 1].at - moments[0].at) / 20);
    GArray *whole = g_array_new(FALSE, FALSE, sizeof(struct moment));
    for (guint i = count, kept = count - 1; i-- > 0;) {
        uint64_t gain = rise(moments[i].allocated, moments[kept].allocated);
        if (i + 1 == count ||
            (moments[i + 1].at - moments[i].at >= min_gap && moments[i].lag <= gain / LAG_PART)) {
            g_array_prepend_val(whole, moments[i]);
            kept = i;
        }
    }
    return whole;
}

static uint64_t end_of(const struct process_profile *process)
{
    return count_sum(process->started_at, process->duration);
}

GArray *timeline_membership_changes(const struct profile *profile)
{
    GArray *changes = g_array_new(FALSE, FALSE, sizeof(struct membership_change));
    uint64_t origin = timeline_origin(profile), last_time = 0;
    for (guint i = 0; i < profile->processes->len; i++)
        last_time = MAX(last_time, end_of(profile->processes->pdata[i]));
    for (guint i = 0; i < profile->processes->len; i++) {
        const struct process_profile *process = profile->processes->pdata[i];
        if (process_profile_is_missing(process))
            continue;
        uint64_t start = process->started_at - origin;
        struct membership_change joining = {rise(process->unobserved, start), process, true};
        struct membership_change leaving = {end_of(process) - origin, process, false};
        if (joining.at > ATTACHED_TOGETHER || !was_born(process, origin, origin))
            g_array_append_val(changes, joining);
        if (had_ended(process, 0, last_time, last_time))
            g_array_append_val(changes, leaving);
    }
    _Static_assert(offsetof(struct membership_change, at) == 0, "compare_times() reads it");
    g_array_sort(changes, compare_times);
    return changes;
}

char *timeline_sentence_of_sums(const struct profile *profile)
{
    guint count = profile_recorded_count(profile);
    if (count < 2)
        return NULL;
    GString *text = g_string_new(NULL);
    g_string_printf(text,
                    "The figures are sums over %u processes, so the RSS counts a shared page once "
                    "for each.",
                    count);
    g_autoptr(GArray) changes = timeline_membership_changes(profile);
    for (guint i = 0; i < MIN(changes->len, MAX_CHANGES_NAMED); i++) {
        const struct membership_change *change =
            &g_array_index(changes, struct membership_change, i);
        g_string_append_printf(
            text, "%s %d %s at %s",
            i ? "," : " The sums step where a process joins or leaves:", change->process->pid,
            change->joins ? "joined" : "left", figure_duration(change->at).text);
    }
    if (changes->len > MAX_CHANGES_NAMED)
        g_string_append_printf(text, ", and %s more joined or left later",
                               figure_count(changes->len - MAX_CHANGES_NAMED).text);
    g_string_append(text, changes->len ? "." : "");
    return g_string_free(text, FALSE);
}
