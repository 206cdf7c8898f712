/* Which sites of a timeline grew. */
#pragma once

#include "analysis/merged_timeline.h"

/* Of the figures that are `known`, the one that best tells a leak from garbage. */
enum report_sort growth_measure(const bool *known);

/* False if the moment does not list the site, and so it may have had any small figure. */
bool moment_site_figure(const struct moment *moment, const struct group *site,
                        enum report_sort measure, uint64_t *figure);

/*
 * Gives up to `limit` of the last moment's sites (struct group). Those that still rise come
 * first, since warm-up can outweigh a slow leak, but seldom late in the recording. There must
 * be two moments or more.
 */
GArray *growing_sites(const GArray *moments, enum report_sort measure, guint limit);
/*
 * If the site rose in each of the last three quarters, the moment before them; else NULL. A quarter
 * in which a process joined does not count as a rise.
 */
const struct moment *site_rising_since(const struct profile *profile, const GArray *moments,
                                       const struct group *site, enum report_sort measure);
