/* Warnings about a profile, which every view of it shows. */
#pragma once

#include "profile/profile.h"

/* Sentences (char *) on whatever makes this profile's figures less than they seem. */
GPtrArray *report_warnings(const struct profile *profile);
/* Only the warnings about processes that were recorded with different options, or not at all. */
GPtrArray *profile_mismatches(const struct profile *profile);
