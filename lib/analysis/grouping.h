/* Adds up the rows of every process under one of the groupings, with weights applied. */
#pragma once

#include "analysis/catalog.h"
#include "analysis/measures.h"

#define NO_APP_FRAME "(no app frame)"

/* Names that the grouping ignores are NULL or 0. */
struct group {
    const struct name *place; /* a file, a gem or an entry */
    int32_t line;
    const struct name *class_name;
    const struct stack *stack;
    MEASURED_COUNTS;
};

struct grouping_kind {
    const char *list_key;  /* in YAML and JSON */
    const char *place_key; /* of `place` there */
    const char *heading;   /* of the names, in text */
    bool has_lines;        /* its groups have a line and a class as well as a place */
    bool needs_stacks;
};
/* By enum report_grouping. */
extern const struct grouping_kind grouping_kinds[];

bool grouping_needs_stacks(enum report_grouping by);
/* Whether the row's objects were sampled for a stack, but the tables had no room for it. */
bool row_lost_its_stack(const struct process_profile *process, const struct profile_row *row);

/* Returns struct group, each once, in no useful order. */
GArray *groups_collect(const struct profile *profile, struct catalog *catalog,
                       enum report_grouping by);
/* Breaks the group `whole`, of the grouping `by`, down by stack. It may be of another catalog. */
GArray *groups_collect_stacks_of(const struct profile *profile, struct catalog *catalog,
                                 enum report_grouping by, const struct group *whole);
/*
 * Like groups_collect(), for --native. `allocated` and `retained` are bytes too, and all are
 * estimates. The place is that of the innermost Ruby frame, and the class is that of its method.
 */
GArray *groups_collect_native(const struct profile *profile, struct catalog *catalog,
                              enum report_grouping by);
/* The names of the one of those groups that has this stack. */
struct group group_of_native(struct catalog *catalog, const struct stack *stack,
                             enum report_grouping by);
/* Gives each of those groups, which go by site, the stack there that retains most. */
void groups_add_largest_native_stacks(GArray *sites, const struct profile *profile,
                                      struct catalog *catalog);
/* Adds up the groups that are the same but for their counts, and drops those with none. */
void groups_merge(GArray *groups);
/* Largest first; then by the counts of objects; then by name. */
void groups_sort(GArray *groups, enum report_sort sort);
/* Orders by all but the counts. */
int group_compare_names(const void *left, const void *right);
/* A quicker order, by id, which means nothing to a reader. groups_merge() sorts by it. */
int group_compare_ids(const void *left, const void *right);
/* Like group_compare_ids(), but ignores stacks. */
int group_compare_sites(const void *left, const void *right);
