#include "analysis/merged_timeline.h"

#include "analysis/counts.h"
#include "base/clock.h"

/* Limits on a merged timeline. A single process's timeline is bounded when it is recorded. */
#define MAX_SUMMED_MOMENTS 256
#define MAX_SUMMED_SITES 64

/* A cluster's processes stop one after another, which must not look like memory being freed. */
#define SHUTDOWN_WINDOW SECONDS(1)
#define COUNTED_TOGETHER MILLISECONDS(200)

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

static void add_point(struct moment *moment, const struct profile *profile, struct catalog *catalog,
                      guint process, const struct timeline_point *point)
{
    uint32_t weight = ((const struct process_profile *)profile->processes->pdata[process])->sample;
    count_add(&moment->rss_bytes, point->rss_bytes, 1);
    count_add(&moment->live_objects, point->live_objects, 1);
    count_add(&moment->allocated, point->allocated, weight);
    count_add(&moment->retained, point->retained, weight);
    for (guint i = 0; point->sites && i < point->sites->len; i++) {
        const struct timeline_site *site = &g_array_index(point->sites, struct timeline_site, i);
        struct group group = {
            .place = catalog_file(catalog, process, site->file),
            .line = site->line,
            .class_name = catalog_name(catalog, process, site->class_name),
        };
        count_add(&group.retained, site->retained, weight);
        g_array_append_val(moment->sites, group);
    }
}

static void rank_sites(struct moment *moment, guint most)
{
    g_autoptr(GArray) all = moment->sites;
    groups_merge(all);
    groups_sort(all, SORT_RETAINED);
    moment->sites = g_array_new(FALSE, FALSE, sizeof(struct group));
    g_array_append_vals(moment->sites, all->data, MIN(all->len, most));
}

static int compare_times(const void *a, const void *b)
{
    return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

/* The wall-clock times at which any process has a point, thinned evenly, with the last kept. */
static GArray *choose_times(const struct profile *profile)
{
    g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    for (guint i = 0; i < profile->processes->len; i++) {
        const struct process_profile *process = profile->processes->pdata[i];
        for (guint j = 0; j < process->timeline->len; j++) {
            uint64_t time = count_sum(process->started_at, point_at(process, j)->at);
            g_array_append_val(all, time);
        }
    }
    g_array_sort(all, compare_times);

    GArray *chosen = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    size_t count = MIN(all->len, MAX_SUMMED_MOMENTS);
    for (size_t i = 0; i < count; i++) {
        uint64_t time = g_array_index(all, uint64_t, i * (all->len - 1) / MAX(count - 1, 1));
        if (chosen->len == 0 || time != g_array_index(chosen, uint64_t, chosen->len - 1))
            g_array_append_val(chosen, time);
    }
    return chosen;
}

static bool had_ended(const struct process_profile *process, uint64_t time, uint64_t last_time)
{
    if (process->state == STATE_ATTACHED && !process->incomplete)
        return false;
    uint64_t last_point = point_at(process, process->timeline->len - 1)->at;
    uint64_t end = count_sum(process->started_at, MAX(process->duration, last_point));
    return time > end && last_time - end > SHUTDOWN_WINDOW;
}

static void sum_processes(GArray *moments, const struct profile *profile, struct catalog *catalog)
{
    uint64_t origin = UINT64_MAX;
    for (guint i = 0; i < profile->processes->len; i++) {
        const struct process_profile *process = profile->processes->pdata[i];
        origin = MIN(origin, process->started_at);
    }

    g_autoptr(GArray) times = choose_times(profile);
    g_autofree guint *points_passed = g_new0(guint, profile->processes->len);
    for (guint t = 0; t < times->len; t++) {
        uint64_t time = g_array_index(times, uint64_t, t);
        struct moment *moment = append_moment(moments, time - origin);
        for (guint i = 0; i < profile->processes->len; i++) {
            const struct process_profile *process = profile->processes->pdata[i];
            guint *passed = &points_passed[i];
            while (*passed < process->timeline->len &&
                   count_sum(process->started_at, point_at(process, *passed)->at) <= time)
                ++*passed;
            if (*passed == 0)
                continue;

            const struct timeline_point *latest = point_at(process, *passed - 1);
            /* An ended process retains nothing, but its allocations stay in the running total. */
            if (had_ended(process, time, g_array_index(times, uint64_t, times->len - 1)))
                count_add(&moment->allocated, latest->allocated, process->sample);
            else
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
        add_point(moment, profile, catalog, 0, point_at(process, i));
        rank_sites(moment, G_MAXUINT);
    }
    return moments;
}

GArray *timeline_whole_moments(const GArray *timeline, const struct profile *profile)
{
    const struct moment *moments = (const void *)timeline->data;
    guint count = timeline->len;
    uint64_t min_gap = 0;
    if (count && profile->processes->len > 1)
        min_gap = MIN(COUNTED_TOGETHER, (moments[count - 1].at - moments[0].at) / 20);
    GArray *whole = g_array_new(FALSE, FALSE, sizeof(struct moment));
    for (guint i = 0; i < count; i++) {
        if (i + 1 == count || moments[i + 1].at - moments[i].at >= min_gap)
            g_array_append_val(whole, moments[i]);
    }
    return whole;
}
