/* A profile's history. It stays bounded: as a recording goes on, its points move further apart. */
#pragma once

#include "profile/profile.h"

/* Copies the points of an earlier profile of the same recording, unless a reset came between. */
void timeline_inherit(struct process_profile *profile, const struct process_profile *earlier);

/* How large every site was a while ago, to tell which of the small ones are growing. */
struct site_history;
struct site_history *site_history_create(void);
void site_history_destroy(struct site_history *history);
DEFINE_SCOPED(site_history)

/* Adds the profile's own retained counts as the newest point. `history` may be NULL. */
void timeline_extend(struct process_profile *profile, uint64_t rss_bytes, uint64_t live_objects,
                     struct site_history *history);
/* Takes those of the points (struct rss_point, since boot) that lie within the profile's time. */
void timeline_set_rss(struct process_profile *profile, const GArray *points,
                      uint64_t started_since_boot);
/* Gives the peak the highest RSS around its moment. `rss_now` is 0 if the process has gone. */
void timeline_give_peak_rss(struct process_profile *profile, uint64_t rss_now);
/*
 * A small copy with all that a later profile takes from this one: the timeline, the process's pid,
 * command, title, state and end, `started_at`, `agent_bytes`, `pause`, `missed_children` and the
 * tables' limit.
 */
struct process_profile *timeline_outline(const struct process_profile *profile);
