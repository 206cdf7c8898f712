/* What loading each file cost, for --by require. */
#pragma once

#include "analysis/grouping.h"

#define NOT_LOADING "(not while loading)"

/* The innermost file on the stack whose top level is running, or NOT_LOADING. */
const struct name *file_being_loaded(struct catalog *catalog, const struct stack *stack);
/* For a row with a stack: the file whose compiling made its objects, or NULL. */
const struct name *file_compiled_in(struct catalog *catalog, guint process,
                                    const struct profile_row *row);

/* A file has one of these for each file that loaded it, which is usually one. */
struct load {
    const struct name *file;
    const struct name *gem;    /* NULL if `file` is a stand-in */
    const struct load *parent; /* or NULL */
    guint depth;
    uint64_t own[SORT_COUNT];
    uint64_t total[SORT_COUNT]; /* with the files that it loaded */
};

struct require_tree {
    GPtrArray *loads; /* struct load *: each is followed by those that it caused, the most first */
    GArray *gems;     /* struct group: what each gem's own files cost, the most first */
    enum report_sort sort;
};

struct require_tree *require_tree_create(const struct profile *profile, struct catalog *catalog,
                                         enum report_sort sort);
void require_tree_destroy(struct require_tree *tree);
DEFINE_SCOPED(require_tree)

/*
 * The `count` loads with the largest share of the sorted figure or of the allocated bytes, in the
 * tree's order. Each one's parent is among them. The caller frees the array.
 */
GPtrArray *require_tree_top(const struct require_tree *tree, guint count);
