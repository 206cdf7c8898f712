/* A profile's history. It stays bounded: as a recording goes on, its points move further apart. */
#pragma once

#include "profile/profile.h"

/* Copies the points of an earlier profile of the same recording, unless a reset came between. */
void timeline_inherit(struct process_profile *profile, const struct process_profile *earlier);
/* Adds the profile's own retained counts as the newest point. */
void timeline_extend(struct process_profile *profile, uint64_t rss_bytes, uint64_t live_objects);
/*
 * A small copy with all that a later profile takes from this one: the timeline, the process's pid,
 * command and state, `started_at`, `agent_bytes`, `pause`, `missed_children` and the tables' limit.
 */
struct process_profile *timeline_outline(const struct process_profile *profile);
