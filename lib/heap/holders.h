/*
 * Gives each new object to the old one that holds it: its nearest older dominator, where it has
 * one other than a root. Holders whose paths read the same count as one.
 */
#pragma once

#include "heap/changes.h"
#include "heap/paths.h"

/* In the order in which they claim. Those after constants get only what nothing else holds. */
enum holder_kind {
    HOLDER_PLAIN,
    HOLDER_CONSTANTS, /* of a module */
    HOLDER_ANCESTORS, /* likewise */
    HOLDER_METHODS,   /* likewise */
    HOLDER_SYMBOLS,
    HOLDER_INTERNAL, /* the VM keeps these objects for its own purposes */
    HOLDER_LOCAL,    /* a variable of a running method */
    HOLDER_STACK,    /* any other word on a stack */
    HOLDER_KIND_COUNT,
};

struct holder {
    uint32_t path;
    uint32_t object; /* the first that has the path */
    uint64_t count;
    enum holder_kind kind;
    int64_t entries_added;
    int64_t own_bytes;
    /* If it is a variable whose value may be a linked structure: that value, and whose it is. */
    uint32_t first_node;
    uint32_t parent;
};

/* An object through which a holder has gained. See struct leak_member. */
struct holder_member {
    uint32_t holder;
    uint32_t object;
    bool has_grown;
};

struct holders {
    LARGE_LIST(struct holder_member) members;
    bool *is_entry;                 /* for each new object: whether its holder gained it itself */
    LARGE_LIST(struct holder) list; /* the first is blank */
    /* For each new object: its holder, or 0 if it is only passing; and a second holder. */
    uint32_t *first;
    uint32_t *second;
};

static inline void *holder_key(uint32_t path, enum holder_kind kind)
{
    return GSIZE_TO_POINTER((gsize)path * HOLDER_KIND_COUNT + kind);
}

struct holders *holders_find(const struct changes *changes, struct paths *paths);
void holders_destroy(struct holders *holders);
DEFINE_SCOPED(holders)
