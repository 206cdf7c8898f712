#include "recording/timeline_points.h"

#include <string.h>

#include "base/clock.h"
#include "base/numbers.h"

#define MAX_POINTS 120
#define SITES_A_POINT 50
/* A buffer's pages become resident only after it has been allocated. */
#define RSS_BEFORE_PEAK MILLISECONDS(250)
#define RSS_AFTER_PEAK SECONDS(1)

static uint32_t carry_name(struct process_profile *profile, const struct process_profile *earlier,
                           uint32_t name)
{
    return process_profile_intern(profile, process_profile_name(earlier, name));
}

void timeline_inherit(struct process_profile *profile, const struct process_profile *earlier)
{
    if (!earlier || earlier->started_at != profile->started_at)
        return;
    if (!profile->rss->len)
        g_array_append_vals(profile->rss, earlier->rss->data, earlier->rss->len);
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
    outline->title = g_strdup(profile->title);
    outline->state = profile->state;
    outline->ended_by = profile->ended_by;
    outline->started_at = profile->started_at;
    outline->agent_bytes = profile->agent_bytes;
    outline->pause = profile->pause;
    outline->missed_children = profile->missed_children;
    outline->table_limit = profile->table_limit;
    outline->limited_by_room = profile->limited_by_room;
    timeline_inherit(outline, profile);
    return outline;
}

static int by_site(const void *left, const void *right, void *rows)
{
    const struct profile_row *a = (const struct profile_row *)rows + *(const uint32_t *)left;
    const struct profile_row *b = (const struct profile_row *)rows + *(const uint32_t *)right;
    if (a->file != b->file)
        return COMPARE(a->file, b->file);
    return a->line != b->line ? COMPARE(a->line, b->line) : COMPARE(a->class_name, b->class_name);
}

/* A point takes the leaders of each ranking in turn, and fills up by the last. */
enum ranking {
    BY_SURVIVOR_BYTES,
    BY_GROWTH,
    BY_RETAINED_BYTES,
    BY_SURVIVORS,
    BY_RETAINED,
    RANKING_COUNT,
};

static const guint leaders_taken[RANKING_COUNT] = {[BY_SURVIVOR_BYTES] = 12,
                                                   [BY_GROWTH] = 20,
                                                   [BY_RETAINED_BYTES] = 6,
                                                   [BY_SURVIVORS] = 6,
                                                   [BY_RETAINED] = SITES_A_POINT};

struct leader {
    uint64_t score;
    struct timeline_site site;
};

struct leaders {
    guint count;
    struct leader at[SITES_A_POINT];
};

static void keep_if_leading(struct leaders *leaders, struct timeline_site site, uint64_t score)
{
    guint place = leaders->count;
    while (place > 0 && leaders->at[place - 1].score < score)
        place--;
    if (!score || place == SITES_A_POINT)
        return;
    leaders->count = MIN(leaders->count + 1, SITES_A_POINT);
    memmove(&leaders->at[place + 1], &leaders->at[place],
            (leaders->count - place - 1) * sizeof(*leaders->at));
    leaders->at[place] = (struct leader){score, site};
}

/* Growth is measured from `older`, which is between a quarter and a half of the recording's age. */
struct site_history {
    uint64_t started_at;
    uint64_t newer_at;
    GHashTable *older; /* both give a site's size by its key */
    GHashTable *newer;
};

struct site_history *site_history_create(void)
{
    return g_new0(struct site_history, 1);
}

static void site_history_clear(struct site_history *history)
{
    g_clear_pointer(&history->older, g_hash_table_unref);
    g_clear_pointer(&history->newer, g_hash_table_unref);
}

void site_history_destroy(struct site_history *history)
{
    site_history_clear(history);
    g_free(history);
}

/* Returns the table that this profile's sizes are to be put in, or NULL. */
static GHashTable *advance_history(struct site_history *history,
                                   const struct process_profile *profile)
{
    if (history->started_at != profile->started_at)
        site_history_clear(history);
    history->started_at = profile->started_at;
    if (history->newer && profile->retained_at / 2 < history->newer_at)
        return NULL;
    g_clear_pointer(&history->older, g_hash_table_unref);
    history->older = history->newer;
    history->newer_at = profile->retained_at;
    history->newer = g_hash_table_new(NULL, NULL);
    return history->newer;
}

/* The indexes of names differ from profile to profile. */
static void *key_of(const struct process_profile *profile, const struct timeline_site *site)
{
    uint64_t file = g_str_hash(process_profile_name(profile, site->file));
    uint32_t class_name = g_str_hash(process_profile_name(profile, site->class_name));
    return (void *)(file << 32 | (class_name * 0x9e3779b1U + (uint32_t)site->line));
}

static uint64_t size_of(const struct process_profile *profile, const struct timeline_site *site)
{
    return profile->has_survivors && profile->has_retained_bytes ? site->survivor_bytes
                                                                 : site->retained;
}

/* With no history, the sites that the last point chose stay ahead of others. */
static GHashTable *sizes_in_last_point(const struct process_profile *profile)
{
    GHashTable *sizes = g_hash_table_new(NULL, NULL);
    const GArray *timeline = profile->timeline;
    const GArray *sites =
        timeline->len ? g_array_index(timeline, struct timeline_point, timeline->len - 1).sites
                      : NULL;
    for (guint i = 0; sites && i < sites->len; i++) {
        const struct timeline_site *site = &g_array_index(sites, struct timeline_site, i);
        g_hash_table_insert(sizes, key_of(profile, site), (void *)size_of(profile, site));
    }
    return sizes;
}

struct site_choice {
    const struct process_profile *profile;
    GHashTable *earlier;
    bool earlier_has_all;
    GHashTable *present; /* or NULL */
    struct leaders leaders[RANKING_COUNT];
};

static void consider(struct site_choice *choice, struct timeline_site site)
{
    void *key = key_of(choice->profile, &site), *earlier = NULL;
    uint64_t size = size_of(choice->profile, &site);
    bool is_listed = g_hash_table_lookup_extended(choice->earlier, key, NULL, &earlier);
    uint64_t growth = rise((uint64_t)earlier, size);
    if (!choice->earlier_has_all)
        growth = is_listed ? growth + 1 : 0;
    if (choice->present && size)
        g_hash_table_insert(choice->present, key, (void *)size);
    const uint64_t scores[RANKING_COUNT] = {[BY_SURVIVOR_BYTES] = site.survivor_bytes,
                                            [BY_GROWTH] = growth,
                                            [BY_RETAINED_BYTES] = site.retained_bytes,
                                            [BY_SURVIVORS] = site.survivors,
                                            [BY_RETAINED] = site.retained};
    for (int ranking = 0; ranking < RANKING_COUNT; ranking++)
        keep_if_leading(&choice->leaders[ranking], site, scores[ranking]);
}

/* The row's objects are scaled too, until unscaled() is applied to their sum. */
static void add_row(struct timeline_site *sum, const struct process_profile *profile,
                    const struct profile_row *row)
{
    uint64_t weight = row_site_weight(profile, row);
    sum->retained += row->retained * weight;
    sum->survivors += row->survivors * weight;
    sum->retained_bytes += row->retained_bytes * weight;
    sum->survivor_bytes += row->survivor_bytes * weight;
}

static uint64_t unscaled(const struct process_profile *profile, uint64_t objects)
{
    return (objects + profile->sample / 2) / MAX(profile->sample, 1);
}

/* It sorts the rows' indexes, which take a tenth of the memory that their sites would. */
static void consider_all(struct site_choice *choice)
{
    const struct process_profile *profile = choice->profile;
    struct profile_row *rows = (void *)profile->rows->data;
    g_autoptr(GArray) order = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    for (uint32_t i = 0; i < profile->rows->len; i++) {
        if (rows[i].retained || rows[i].retained_bytes)
            g_array_append_val(order, i);
    }
    g_array_sort_with_data(order, by_site, rows);

    const uint32_t *indexes = (const void *)order->data;
    for (guint first = 0, end = 0; first < order->len; first = end) {
        const struct profile_row *row = &rows[indexes[first]];
        struct timeline_site site = {
            .file = row->file, .line = row->line, .class_name = row->class_name};
        for (; end < order->len && by_site(&indexes[first], &indexes[end], rows) == 0; end++)
            add_row(&site, profile, &rows[indexes[end]]);
        site.retained = unscaled(profile, site.retained);
        site.survivors = unscaled(profile, site.survivors);
        consider(choice, site);
    }
}

static bool has_site(const GArray *sites, const struct timeline_site *site)
{
    for (guint i = 0; i < sites->len; i++) {
        const struct timeline_site *other = &g_array_index(sites, struct timeline_site, i);
        if (other->file == site->file && other->line == site->line &&
            other->class_name == site->class_name)
            return true;
    }
    return false;
}

static int by_most_retained(const void *left, const void *right)
{
    return COMPARE(((const struct timeline_site *)right)->retained,
                   ((const struct timeline_site *)left)->retained);
}

static GArray *choose_sites(const struct process_profile *profile, struct site_history *history)
{
    g_autofree struct site_choice *choice = g_new0(struct site_choice, 1);
    g_autoptr(GHashTable) last = sizes_in_last_point(profile);
    choice->profile = profile;
    choice->present = history ? advance_history(history, profile) : NULL;
    choice->earlier_has_all = history && history->older;
    choice->earlier = choice->earlier_has_all ? history->older : last;
    consider_all(choice);

    GArray *sites = g_array_new(FALSE, FALSE, sizeof(struct timeline_site));
    for (int ranking = 0; ranking < RANKING_COUNT; ranking++) {
        const struct leaders *leaders = &choice->leaders[ranking];
        guint end = MIN(sites->len + leaders_taken[ranking], SITES_A_POINT);
        for (guint i = 0; i < leaders->count && sites->len < end; i++) {
            if (!has_site(sites, &leaders->at[i].site))
                g_array_append_val(sites, leaders->at[i].site);
        }
    }
    g_array_sort(sites, by_most_retained);
    return sites;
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

void timeline_extend(struct process_profile *profile, uint64_t rss_bytes, uint64_t live_objects,
                     struct site_history *history)
{
    GArray *timeline = profile->timeline;
    if (timeline->len && time_of(timeline, timeline->len - 1) >= profile->retained_at)
        return;
    struct profile_row dropped = {.retained = profile->dropped_retained,
                                  .survivors = profile->dropped_survivors,
                                  .retained_bytes = profile->dropped_retained_bytes,
                                  .survivor_bytes = profile->dropped_survivor_bytes};
    struct timeline_site sum = {0};
    add_row(&sum, profile, &dropped);
    uint64_t allocated = profile->dropped * profile->sample;
    uint64_t allocated_bytes = profile->dropped_allocated_bytes;
    for (guint i = 0; i < profile->rows->len; i++) {
        const struct profile_row *row = &g_array_index(profile->rows, struct profile_row, i);
        add_row(&sum, profile, row);
        allocated += row->allocated * row_site_weight(profile, row);
        allocated_bytes += row->allocated_bytes * row_site_weight(profile, row);
    }
    struct timeline_point point = {.at = profile->retained_at,
                                   .rss_bytes = rss_bytes,
                                   .live_objects = live_objects,
                                   .allocated = unscaled(profile, allocated),
                                   .retained = unscaled(profile, sum.retained),
                                   .survivors = unscaled(profile, sum.survivors),
                                   .allocated_bytes = allocated_bytes,
                                   .retained_bytes = sum.retained_bytes,
                                   .survivor_bytes = sum.survivor_bytes,
                                   .sites = choose_sites(profile, history)};
    g_array_append_val(timeline, point);
    while (timeline->len > MAX_POINTS)
        thin_out(timeline);
}

void timeline_set_rss(struct process_profile *profile, const GArray *points,
                      uint64_t started_since_boot)
{
    struct rss_point at_start = {0};
    uint64_t earliest = started_since_boot;
    for (guint i = 0; i < points->len; i++) {
        struct rss_point point = g_array_index(points, struct rss_point, i);
        if (point.at < started_since_boot)
            at_start.rss_bytes = point.rss_bytes;
        if (point.at < earliest || point.at - started_since_boot > profile->duration)
            continue;
        earliest = point.at;
        point.at -= started_since_boot;
        g_array_append_val(profile->rss, point);
    }
    /* After a reset there is no new point until the RSS changes. */
    if (!profile->rss->len && at_start.rss_bytes)
        g_array_append_val(profile->rss, at_start);
}

void timeline_give_peak_rss(struct process_profile *profile, uint64_t rss_now)
{
    struct profile_peak *peak = &profile->peak;
    if (!peak->known)
        return;
    uint64_t before = 0, around = profile->duration - peak->at <= RSS_AFTER_PEAK ? rss_now : 0;
    for (guint i = 0; i < profile->rss->len; i++) {
        struct rss_point point = g_array_index(profile->rss, struct rss_point, i);
        if (point.at + RSS_BEFORE_PEAK < peak->at)
            before = point.rss_bytes;
        else if (point.at <= peak->at + RSS_AFTER_PEAK)
            around = MAX(around, point.rss_bytes);
    }
    peak->rss_bytes = MAX(peak->rss_bytes, around);
    if (!peak->rss_bytes)
        peak->rss_bytes = before ? before : rss_now;
}
