/* The saved form of a profile, as docs/profile-format.md describes it. */
#pragma once

#include "profile/profile.h"

/* How much of a file to load. */
enum profile_part {
    PROFILE_WHOLE,
    PROFILE_FIRST_PROCESS,
    PROFILE_OUTLINE, /* the first process, with only its own fields, its names and its timeline */
};

GBytes *profile_encode(const struct profile *profile);
/* In a decoded profile there is at least one process and every index is in range. */
MUST_CHECK struct error *profile_decode(const void *data, size_t size, struct profile **profile);

/* Replaces the file atomically. */
MUST_CHECK struct error *profile_save(const struct profile *profile, const char *path);
MUST_CHECK struct error *profile_load(const char *path, struct profile **profile);
MUST_CHECK struct error *profile_load_part(const char *path, enum profile_part part,
                                           struct profile **profile);
/* Whether there is a regular file that starts as a profile does, be it sound or not. */
bool profile_is_at(const char *path);
