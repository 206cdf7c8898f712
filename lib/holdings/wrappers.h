/*
 * Objects of C extensions that do not tell Ruby their size. Whatever they own is native memory, and
 * stays for as long as their holder keeps them.
 */
#pragma once

#include "holdings/tree.h"

struct wrappers {
    uint32_t class_name; /* a text of the heap */
    const struct tree_row *holder;
    uint64_t objects;
};

/* Gives struct wrappers for each class and holder, the most objects first. */
GArray *wrappers_find(const struct holder_tree *tree);
