/*
 * Samples as a tree of methods. Calls from different lines of one method are joined, and an
 * object's site is a leaf of its own, named like "String at cache.rb:12".
 */
#pragma once

#include "analysis/grouping.h"

struct call {
    const struct name *title;
    const struct name *file; /* of the first frame or site that led here */
    guint depth;             /* 0 if it has no caller */
    uint64_t own[SORT_COUNT];
    uint64_t total[SORT_COUNT];
};

/* Returns struct call: each is followed by all that it calls, in the order of their titles. */
GArray *call_tree_build(const GArray *samples, struct catalog *catalog);
