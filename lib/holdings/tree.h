/*
 * The dominator tree as a person wants to read it. Objects whose paths and classes read the same
 * are one holder, and so are the nodes of a linked structure. Hidden objects count with what holds
 * them. Modules, roots and threads are opened, so that constants and variables are at the top.
 */
#pragma once

#include "heap/class_totals.h"
#include "holdings/dominators.h"

#define HOLDER_OF_CODE "(code)"

struct tree_row {
    uint32_t number; /* its index among the tree's rows */
    struct tree_row *parent;
    char *name;       /* a path; NULL for the root */
    uint32_t largest; /* of the objects that the name stands for; 0 for the root and the code */
    uint64_t count;   /* of those objects */
    bool is_linked;   /* they are the nodes of a list or a tree */
    struct heap_totals retained;
    uint64_t untouched;  /* of those bytes; see untouched.h */
    GArray *classes;     /* struct class_total: what it retains */
    GPtrArray *children; /* struct tree_row, the most bytes first */
    uint64_t left_out;   /* children that were too many to get rows */
    uint64_t left_out_bytes;
    GPtrArray *shared_with; /* char *: a few other paths to `largest` */
};

struct holder_tree {
    const struct heap *heap;
    struct tree_row *root;
    GPtrArray *rows;  /* parents before their children; the first is NULL */
    uint32_t *row_of; /* by object: the deepest row that retains it, or 0 if it was not reached */
};

/* A row has at most `max_children`, and none if it is a tiny part of the heap. */
struct holder_tree *holder_tree_create(const struct dominators *dominators, size_t max_children);
void holder_tree_destroy(struct holder_tree *tree);
DEFINE_SCOPED(holder_tree)
