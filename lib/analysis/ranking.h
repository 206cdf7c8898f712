/*
 * A report's groups in their order. Unless they go by stack, it keeps only references to the
 * profile's rows, since the groups and their names would take several times the profile's memory.
 */
#pragma once

#include "analysis/grouping.h"

struct ranking;

/* The profile and the catalog must outlive the ranking. */
struct ranking *ranking_create(const struct profile *profile, struct catalog *catalog,
                               enum report_grouping by, enum report_sort sort);
void ranking_destroy(struct ranking *ranking);
DEFINE_SCOPED(ranking)

guint ranking_size(const struct ranking *ranking);
/* Only the counts are sure to be filled in. */
struct group ranking_counts(const struct ranking *ranking, guint index);
/* Its names may not be the catalog's: they have no id, and last until the next call. */
struct group ranking_group(struct ranking *ranking, guint index);
/* The same, but quicker: its names are sure to have only their `bytes`. */
struct group ranking_raw_group(struct ranking *ranking, guint index);
