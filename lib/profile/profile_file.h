/* The saved form of a profile, as docs/profile-format.md describes it. */
#pragma once

#include "profile/profile.h"

GBytes *profile_encode(const struct profile *profile);
/* In a decoded profile there is at least one process and every index is in range. */
MUST_CHECK struct error *profile_decode(const void *data, size_t size, struct profile **profile);

/* Replaces the file atomically. */
MUST_CHECK struct error *profile_save(const struct profile *profile, const char *path);
MUST_CHECK struct error *profile_load(const char *path, struct profile **profile);
/* Whether there is a regular file that starts as a profile does, be it sound or not. */
bool profile_is_at(const char *path);
