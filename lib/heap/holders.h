/*
 * Gives each new object to the old one that holds it: its nearest older dominator, where it has
 * one other than a root. Holders whose paths read the same count as one.
 */
#pragma once

#include "heap/changes.h"
#include "heap/paths.h"

struct holder {
    uint32_t path;
    uint32_t object; /* the first that has the path */
    uint64_t count;
    bool is_internal; /* the VM keeps these objects for its own purposes */
    int64_t entries_added;
    int64_t own_bytes;
};

/* An object through which a holder has gained. See struct leak_member. */
struct holder_member {
    uint32_t holder;
    uint32_t object;
    bool has_grown;
};

struct holders {
    GArray *members; /* struct holder_member */
    bool *is_entry;  /* for each new object: whether an old one refers to it */
    GArray *list;    /* struct holder; the first is blank */
    /* For each new object: its holder, or 0 if only running code holds it; and a second holder. */
    uint32_t *first;
    uint32_t *second;
};

struct holders *holders_find(const struct changes *changes, struct paths *paths);
void holders_destroy(struct holders *holders);
DEFINE_SCOPED(holders)
