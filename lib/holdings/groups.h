/* Sorts what the objects of one row dominate into groups, each of which can be a row below it. */
#pragma once

#include "base/large_array.h"
#include "heap/paths.h"
#include "holdings/tree.h"

struct holder_group {
    uint32_t path; /* 0 for the code */
    uint32_t class_name;
    uint32_t first; /* its members are a list through `next` */
    uint32_t last;
    uint32_t largest;
    uint32_t count;
    uint32_t links; /* members that were reached through another member */
    uint32_t merged_into;
    uint64_t bytes;
    bool is_direct;    /* the row's own objects refer to the members */
    bool is_opened;    /* what the members dominate is in other groups, or needs none */
    bool is_constants; /* `path` is that of their module */
};

typedef LARGE_LIST(struct holder_group) group_list;

/* The arrays go by object. Sorting uses up the lists of children that it reads. */
struct grouping {
    const struct heap *heap;
    const struct dominators *dominators;
    struct paths *paths;
    uint32_t *first_child;
    uint32_t *next; /* among its siblings in the order of the routes, and later in its group */
    uint32_t *heaviest_child;
    uint32_t *row_of;
    uint64_t min_bytes; /* a smaller group is not broken down further */
};

void grouping_init(struct grouping *grouping, const struct dominators *dominators,
                   uint32_t *row_of);
void grouping_deinit(struct grouping *grouping);

/*
 * `members` is the group that became `row`. Gives the groups, the most bytes first; the caller sets
 * `row_of` for their members. Also decides whether the row is a linked structure.
 */
group_list groups_below(struct grouping *grouping, struct tree_row *row,
                        const struct holder_group *members);
