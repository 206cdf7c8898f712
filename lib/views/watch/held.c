#include "views/watch/held.h"

#include "analysis/totals.h"
#include "base/clock.h"

#define MAX_GROUPS 5
#define LAST_MOMENTS SECONDS(2)
/* A group with less is a sample or two. */
#define MIN_PART 100
#define MIN_BYTES (256U << 10)
#define PART_OF_PEAK 4

static enum report_sort choose_measure(const struct incident *incident, const struct totals *totals)
{
    const struct process_profile *process = incident_process(incident);
    if (incident->reason == INCIDENT_SPIKE)
        return SORT_PEAK;
    /* A peak at the very end also has what the last count had no time or room for. */
    if (incident->reason == INCIDENT_DEATH)
        return process->peak.known && process->peak.at + LAST_MOMENTS >= process->retained_at
                   ? SORT_PEAK
                   : SORT_BYTES;
    /* A process seldom gives back what an earlier peak took. */
    if (totals->retained_bytes < totals->peak_bytes / PART_OF_PEAK)
        return SORT_PEAK;
    return totals->known[SORT_SURVIVOR_BYTES] ? SORT_SURVIVOR_BYTES : SORT_BYTES;
}

static GArray *largest(const struct held *held, const struct profile *profile,
                       enum report_grouping by)
{
    if (!held->is_known)
        return g_array_new(FALSE, FALSE, sizeof(struct group));
    GArray *groups = groups_collect(profile, held->catalog, by);
    groups_sort(groups, held->measure);
    guint kept = 0;
    for (guint i = 0; i < groups->len && kept < MAX_GROUPS; i++) {
        struct group *group = &g_array_index(groups, struct group, i);
        /* A row that is scaled up from sampled stacks can come out above the total. */
        group->counts[held->measure] = MIN(group->counts[held->measure], held->bytes);
        if (group->counts[held->measure] > MAX(held->bytes / MIN_PART, MIN_BYTES) &&
            !g_str_equal(group->place->bytes, NO_APP_FRAME))
            g_array_index(groups, struct group, kept++) = *group;
    }
    return g_array_set_size(groups, kept);
}

struct held *held_create(const struct incident *incident)
{
    const struct process_profile *process = incident_process(incident);
    struct totals totals = totals_of_profile(incident->profile);
    struct held *held = g_new0(struct held, 1);
    held->measure = choose_measure(incident, &totals);
    held->is_known = totals.known[held->measure];
    held->bytes = totals.counts[held->measure];
    held->at = held->measure == SORT_PEAK ? process->peak.at : process->retained_at;
    held->is_at_end = held->measure == SORT_PEAK && held->at + LAST_MOMENTS >= process->duration;
    held->catalog = catalog_create(incident->profile);
    held->sites = largest(held, incident->profile, BY_SITE);
    held->app_lines = largest(held, incident->profile, BY_APP);
    held->entries = largest(held, incident->profile, BY_ENTRY);
    return held;
}

void held_destroy(struct held *held)
{
    g_array_unref(held->sites);
    g_array_unref(held->app_lines);
    g_array_unref(held->entries);
    catalog_destroy(held->catalog);
    g_free(held);
}
