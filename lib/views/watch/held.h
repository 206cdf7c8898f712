/* What a process held at an incident, by its recording. */
#pragma once

#include "analysis/grouping.h"
#include "views/watch/incident.h"

struct held {
    enum report_sort measure;
    bool is_known;
    bool is_at_end; /* it is a peak in the last moments of the recording */
    uint64_t bytes; /* in all */
    uint64_t at;    /* since the recording started */
    /* Each has struct group, the few largest. */
    GArray *sites;
    GArray *app_lines;
    GArray *entries;
    struct catalog *catalog;
};

struct held *held_create(const struct incident *incident);
void held_destroy(struct held *held);
DEFINE_SCOPED(held)

static inline const struct group *held_group(const GArray *groups, guint index)
{
    return index < groups->len ? &g_array_index(groups, struct group, index) : NULL;
}
