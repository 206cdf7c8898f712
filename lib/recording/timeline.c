#include "recording/timeline.h"

#define MOST_POINTS 120
#define SITES_A_POINT 50

static uint32_t carry_name(struct process_profile *profile, const struct process_profile *earlier,
                           uint32_t name)
{
    return process_profile_intern(profile, process_profile_name(earlier, name));
}

void timeline_inherit(struct process_profile *profile, const struct process_profile *earlier)
{
    if (!earlier || earlier->started_at != profile->started_at)
        return;
    for (guint i = 0; i < earlier->timeline->len; i++) {
        struct timeline_point point = g_array_index(earlier->timeline, struct timeline_point, i);
        point.sites = point.sites ? g_array_copy(point.sites) : NULL;
        for (guint s = 0; point.sites && s < point.sites->len; s++) {
            struct timeline_site *site = &g_array_index(point.sites, struct timeline_site, s);
            site->file = carry_name(profile, earlier, site->file);
            site->class_name = carry_name(profile, earlier, site->class_name);
        }
        g_array_append_val(profile->timeline, point);
    }
}

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static int by_site(const void *left, const void *right)
{
    const struct timeline_site *a = left;
    const struct timeline_site *b = right;
    if (a->file != b->file)
        return COMPARE(a->file, b->file);
    return a->line != b->line ? COMPARE(a->line, b->line) : COMPARE(a->class_name, b->class_name);
}

static int by_retained(const void *left, const void *right)
{
    return COMPARE(((const struct timeline_site *)right)->retained,
                   ((const struct timeline_site *)left)->retained);
}

static GArray *largest_sites(const struct process_profile *profile)
{
    GArray *sites = g_array_new(FALSE, FALSE, sizeof(struct timeline_site));
    for (guint i = 0; i < profile->rows->len; i++) {
        const struct profile_row *row = &g_array_index(profile->rows, struct profile_row, i);
        struct timeline_site site = {row->file, row->line, row->class_name, row->retained};
        if (site.retained)
            g_array_append_val(sites, site);
    }
    g_array_sort(sites, by_site);
    guint merged = 0;
    for (guint i = 0; i < sites->len; i++) {
        struct timeline_site *all = &g_array_index(sites, struct timeline_site, 0);
        if (merged && by_site(&all[merged - 1], &all[i]) == 0)
            all[merged - 1].retained += all[i].retained;
        else
            all[merged++] = all[i];
    }
    g_array_set_size(sites, merged);
    g_array_sort(sites, by_retained);
    return g_array_set_size(sites, MIN(merged, SITES_A_POINT));
}

static uint64_t time_of(const GArray *timeline, guint index)
{
    return g_array_index(timeline, struct timeline_point, index).at;
}

/* Drops the point whose neighbours are closest together, which keeps the rest evenly spread. */
static void thin_out(GArray *timeline)
{
    guint chosen = 1;
    for (guint i = 2; i + 1 < timeline->len; i++) {
        if (time_of(timeline, i + 1) - time_of(timeline, i - 1) <
            time_of(timeline, chosen + 1) - time_of(timeline, chosen - 1))
            chosen = i;
    }
    g_array_remove_index(timeline, chosen);
}

void timeline_extend(struct process_profile *profile, uint64_t rss_bytes, uint64_t live_objects)
{
    GArray *timeline = profile->timeline;
    if (timeline->len && time_of(timeline, timeline->len - 1) >= profile->retained_at)
        return;
    struct timeline_point point = {.at = profile->retained_at,
                                   .rss_bytes = rss_bytes,
                                   .live_objects = live_objects,
                                   .allocated = profile->dropped,
                                   .retained = profile->dropped_retained,
                                   .sites = largest_sites(profile)};
    for (guint i = 0; i < profile->rows->len; i++) {
        point.allocated += g_array_index(profile->rows, struct profile_row, i).allocated;
        point.retained += g_array_index(profile->rows, struct profile_row, i).retained;
    }
    g_array_append_val(timeline, point);
    while (timeline->len > MOST_POINTS)
        thin_out(timeline);
}
