/* Adds up the rows of every process under one of the groupings, with weights applied. */
#pragma once

#include "report/catalog.h"
#include "report/report.h"

/* What the grouping does not tell apart is NULL or 0. */
struct group {
    const struct name *place; /* a file or a gem */
    int32_t line;
    const struct name *class_name;
    const struct stack *stack;
    uint64_t allocated;
    uint64_t retained;
    uint64_t retained_bytes;
};

bool grouping_needs_stacks(enum report_grouping by);
/* Its stack was due, but there was no room for it. */
bool row_lost_its_stack(const struct process_profile *process, const struct profile_row *row);

/* Returns struct group, each once, in no useful order. */
GArray *groups_collect(const struct profile *profile, struct catalog *catalog,
                       enum report_grouping by);
/* By stack, those of the objects that `by` puts in `whole`, which may be of another catalog. */
GArray *groups_collect_stacks_of(const struct profile *profile, struct catalog *catalog,
                                 enum report_grouping by, const struct group *whole);
/* Like groups_collect(), for --native, by stack. `allocated` and `retained` are bytes, and always
 * estimates. */
GArray *groups_collect_native(const struct profile *profile, struct catalog *catalog);
/* Adds up the groups that are the same but for their counts, and drops those with none. */
void groups_merge(GArray *groups);
/* Largest first; then by the other count; then by name. */
void groups_sort(GArray *groups, enum report_sort sort);
/* Orders by all but the counts. */
int group_compare_names(const void *left, const void *right);
/* The same in an order that means nothing, and is quicker. groups_merge() leaves them in it. */
int group_compare_ids(const void *left, const void *right);
/* That order, with no regard to stacks. */
int group_compare_sites(const void *left, const void *right);

static inline uint64_t group_measure(const struct group *group, enum report_sort measure)
{
    if (measure == SORT_ALLOCATED)
        return group->allocated;
    return measure == SORT_RETAINED ? group->retained : group->retained_bytes;
}
