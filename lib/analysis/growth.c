#include "analysis/growth.h"

/* A site that gained less in the whole recording is noise, such as one of the VM's caches. */
#define MIN_BYTES_GROWN 1024

enum report_sort growth_measure(const bool *known)
{
    if (known[SORT_SURVIVOR_BYTES])
        return SORT_SURVIVOR_BYTES;
    return known[SORT_SURVIVORS] ? SORT_SURVIVORS : SORT_RETAINED;
}

/* The most that a site which the moment does not list can have had. */
static uint64_t max_unlisted(const struct moment *moment, enum report_sort measure)
{
    uint64_t listed = 0, least = UINT64_MAX;
    for (guint i = 0; i < moment->sites->len; i++) {
        uint64_t figure = g_array_index(moment->sites, struct group, i).counts[measure];
        listed = count_sum(listed, figure);
        least = MIN(least, figure);
    }
    uint64_t rest = rise(listed, moment->counts[measure]);
    /* Only a profile with no survivors lists simply the largest sites. */
    return measure == SORT_RETAINED ? MIN(least, rest) : rest;
}

bool moment_site_figure(const struct moment *moment, const struct group *site,
                        enum report_sort measure, uint64_t *figure)
{
    for (guint i = 0; i < moment->sites->len; i++) {
        const struct group *listed = &g_array_index(moment->sites, struct group, i);
        if (group_compare_sites(listed, site) == 0) {
            *figure = listed->counts[measure];
            return true;
        }
    }
    *figure = 0;
    return max_unlisted(moment, measure) == 0;
}

/*
 * For each of `sites`, a figure to measure its growth from: the one at moment `from`, or else the
 * lower of the most that it can have been then and the first that is listed afterwards.
 */
static uint64_t *baselines(const GArray *moments, guint from, const GArray *sites,
                           enum report_sort measure)
{
    const struct moment *all = (const void *)moments->data;
    uint64_t *figures = g_new0(uint64_t, sites->len);
    uint64_t unlisted = max_unlisted(&all[from], measure);
    for (guint m = moments->len; m-- > from;) {
        for (guint i = 0; i < all[m].sites->len; i++) {
            const struct group *listed = &g_array_index(all[m].sites, struct group, i);
            guint index;
            if (g_array_binary_search((GArray *)sites, listed, group_compare_sites, &index))
                figures[index] = MIN(listed->counts[measure], m == from ? UINT64_MAX : unlisted);
        }
    }
    return figures;
}

static guint moment_nearest(const GArray *moments, uint64_t at)
{
    const struct moment *all = (const void *)moments->data;
    guint index = 0;
    while (index + 2 < moments->len && all[index].at / 2 + all[index + 1].at / 2 <= at)
        index++;
    return index;
}

static bool is_chosen(const GArray *chosen, const struct group *site)
{
    for (guint i = 0; i < chosen->len; i++) {
        if (group_compare_sites(&g_array_index(chosen, struct group, i), site) == 0)
            return true;
    }
    return false;
}

/* Adds the sites that grew most from `before`, and also from `start`, until there are `wanted`. */
static void choose(GArray *chosen, guint wanted, const GArray *sites, enum report_sort measure,
                   const uint64_t *before, const uint64_t *start)
{
    while (chosen->len < wanted) {
        const struct group *best = NULL;
        uint64_t best_growth = 0;
        for (guint i = 0; i < sites->len; i++) {
            const struct group *site = &g_array_index(sites, struct group, i);
            uint64_t now = site->counts[measure];
            uint64_t growth = now - MIN(MAX(before[i], start[i]), now);
            bool is_better = growth > best_growth ||
                             (best && growth == best_growth && group_compare_names(site, best) < 0);
            bool is_noise =
                measure_kinds[measure].is_bytes && rise(start[i], now) < MIN_BYTES_GROWN;
            if (is_better && !is_noise && !is_chosen(chosen, site)) {
                best = site;
                best_growth = growth;
            }
        }
        if (!best)
            return;
        g_array_append_vals(chosen, best, 1);
    }
}

GArray *growing_sites(const GArray *moments, enum report_sort measure, guint limit)
{
    const struct moment *first = &g_array_index(moments, struct moment, 0);
    const struct moment *last = first + moments->len - 1;
    g_autoptr(GArray) sites = g_array_copy(last->sites);
    g_array_sort(sites, group_compare_sites);
    GArray *chosen = g_array_new(FALSE, FALSE, sizeof(struct group));
    g_autofree uint64_t *start = baselines(moments, 0, sites, measure);
    /* The last quarter, the last half and the whole each choose a third of the sites. */
    for (guint period = 1, part = 4; period <= 3; period++, part /= 2) {
        guint from = moment_nearest(moments, last->at - (last->at - first->at) / part);
        g_autofree uint64_t *before = baselines(moments, from, sites, measure);
        choose(chosen, limit * period / 3, sites, measure, before, start);
    }
    return chosen;
}

static bool has_join(const GArray *changes, uint64_t from, uint64_t to)
{
    for (guint i = 0; i < changes->len; i++) {
        const struct membership_change *change =
            &g_array_index(changes, struct membership_change, i);
        if (change->joins && change->at >= from && change->at < to)
            return true;
    }
    return false;
}

const struct moment *site_rising_since(const struct profile *profile, const GArray *moments,
                                       const struct group *site, enum report_sort measure)
{
    const struct moment *first = &g_array_index(moments, struct moment, 0);
    const struct moment *last = first + moments->len - 1, *later = last;
    uint64_t after, before;
    if (!moment_site_figure(last, site, measure, &after))
        return NULL;
    g_autoptr(GArray) changes = timeline_membership_changes(profile);
    for (guint quarters = 1; quarters <= 3; quarters++, after = before) {
        const struct moment *earlier =
            first + moment_nearest(moments, last->at - (last->at - first->at) / 4 * quarters);
        if (earlier >= later || !moment_site_figure(earlier, site, measure, &before) ||
            before >= after || has_join(changes, earlier->at, later->at))
            return NULL;
        later = earlier;
    }
    return later;
}
