/*
 * The folder of incidents. Another user may be able to write to it, so no link in it is followed,
 * and only folders of this user that have the watch's mark are read or removed.
 */
#pragma once

#include "views/watch/incident.h"

#define INCIDENT_PAGE "index.html"

/* Creates it if need be, and checks that it can be written to. */
MUST_CHECK struct error *folder_check(const char *path);
/*
 * Adds the incident, whole or not at all, and then removes the oldest until all fit in
 * `keep_bytes`. `keys` (char *) name what it reports. `*added` is the path of what to read.
 */
MUST_CHECK struct error *folder_add(const char *path, const struct incident *incident,
                                    const GPtrArray *keys, uint64_t keep_bytes, char **added);
/* Whether each of the keys is in an incident of the last week. */
bool folder_has_keys(const char *path, const GPtrArray *keys);
