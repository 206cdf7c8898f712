/* Adds up the rows of every process under one of the groupings, with weights applied. */
#pragma once

#include "analysis/catalog.h"
#include "analysis/choices.h"
#include "analysis/counts.h"

#define NO_APP_FRAME "(no app frame)"

/* Names that the grouping ignores are NULL or 0. */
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
/* Whether the row's objects were sampled for a stack, but the tables had no room for it. */
bool row_lost_its_stack(const struct process_profile *process, const struct profile_row *row);

/* A row with only the counts of the objects that had no room for one. */
struct profile_row row_of_dropped(const struct process_profile *process);

/* A group with no names. A count that the process does not know is 0. */
static inline struct group group_counts_of_row(const struct process_profile *process,
                                               struct profile_row row, uint32_t weight)
{
    struct group group = {0};
    count_add(&group.allocated, row.allocated, weight);
    if (process->retained_known)
        count_add(&group.retained, row.retained, weight);
    if (process->retained_known && process->after_gc)
        count_add(&group.retained_bytes, row.retained_bytes, weight);
    return group;
}

/* Returns struct group, each once, in no useful order. */
GArray *groups_collect(const struct profile *profile, struct catalog *catalog,
                       enum report_grouping by);
/* Breaks the group `whole`, of the grouping `by`, down by stack. It may be of another catalog. */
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
/* A quicker order, by id, which means nothing to a reader. groups_merge() sorts by it. */
int group_compare_ids(const void *left, const void *right);
/* Like group_compare_ids(), but ignores stacks. */
int group_compare_sites(const void *left, const void *right);

static inline uint64_t group_measure(const struct group *group, enum report_sort measure)
{
    if (measure == SORT_ALLOCATED)
        return group->allocated;
    return measure == SORT_RETAINED ? group->retained : group->retained_bytes;
}
