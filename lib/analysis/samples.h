/*
 * What flame graphs are made of: groups with a stack as well as a site and a class.
 *
 * Sites are counted exactly, but most recordings take only some stacks. Scaling those up would give
 * totals that differ from every other report's. So each site's own count is shared out among the
 * stacks that were taken there, in proportion. Where none was, the site stands under
 * NO_STACK_TAKEN.
 */
#pragma once

#include "analysis/grouping.h"

#define NO_STACK_TAKEN "(no stack taken)"

/* Returns struct group. Dropped objects, and those of a recording without stacks, have no stack. */
GArray *samples_collect(const struct profile *profile, struct catalog *catalog);

bool profile_has_native(const struct profile *profile);
