#include "recording/timeline_points.h"

#define MAX_POINTS 120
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

struct process_profile *timeline_outline(const struct process_profile *profile)
{
    struct process_profile *outline = process_profile_create();
    outline->pid = profile->pid;
    outline->command = g_strdup(profile->command);
    outline->state = profile->state;
    outline->started_at = profile->started_at;
    outline->agent_bytes = profile->agent_bytes;
    outline->pause = profile->pause;
    outline->missed_children = profile->missed_children;
    outline->table_limit = profile->table_limit;
    outline->limited_by_room = profile->limited_by_room;
    timeline_inherit(outline, profile);
    return outline;
}

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static int by_site(const void *left, const void *right, void *rows)
{
    const struct profile_row *a = (const struct profile_row *)rows + *(const uint32_t *)left;
    const struct profile_row *b = (const struct profile_row *)rows + *(const uint32_t *)right;
    if (a->file != b->file)
        return COMPARE(a->file, b->file);
    return a->line != b->line ? COMPARE(a->line, b->line) : COMPARE(a->class_name, b->class_name);
}

static void keep_if_large(GArray *largest, struct timeline_site site)
{
    guint place = largest->len;
    while (place > 0 &&
           g_array_index(largest, struct timeline_site, place - 1).retained < site.retained)
        place--;
    if (place == SITES_A_POINT)
        return;
    g_array_insert_val(largest, place, site);
    g_array_set_size(largest, MIN(largest->len, SITES_A_POINT));
}

/* It sorts the rows' indexes, which take a sixth of the memory that their sites would. */
static GArray *largest_sites(const struct process_profile *profile)
{
    struct profile_row *rows = (void *)profile->rows->data;
    g_autoptr(GArray) order = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    for (uint32_t i = 0; i < profile->rows->len; i++) {
        if (rows[i].retained)
            g_array_append_val(order, i);
    }
    g_array_sort_with_data(order, by_site, rows);

    const uint32_t *indexes = (const void *)order->data;
    GArray *largest = g_array_new(FALSE, FALSE, sizeof(struct timeline_site));
    for (guint first = 0, end = 0; first < order->len; first = end) {
        const struct profile_row *row = &rows[indexes[first]];
        struct timeline_site site = {
            .file = row->file, .line = row->line, .class_name = row->class_name};
        for (; end < order->len && by_site(&indexes[first], &indexes[end], rows) == 0; end++)
            site.retained += rows[indexes[end]].retained;
        keep_if_large(largest, site);
    }
    return largest;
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
    while (timeline->len > MAX_POINTS)
        thin_out(timeline);
}
