/*
 * For each object, the shortest way to it from a root among those that a programmer would know.
 * Ways that start at a constant or a global come first, then those through the VM's own objects,
 * and last those through a stack.
 */
#pragma once

#include "heap/edges.h"

enum route_tier {
    TIER_UNREACHED,
    TIER_NAMED,
    TIER_INTERNAL,
    TIER_LOCAL, /* through a variable of a running method */
    TIER_STACK,
};

/* A module that its own name leads to has this label, and the root as its parent. */
#define LABEL_OWN_NAME (UINT32_MAX - 1)

struct route {
    uint32_t parent;
    uint32_t label;
};

struct routes {
    const struct heap *heap;
    struct route *to;
    uint8_t *tiers;
    uint32_t *order; /* the `count` objects that were reached, the best routes first */
    uint32_t count;
};

/* No route goes on from an object for which `ends` is true. It may be NULL. */
struct routes *routes_create(const struct heap *heap, const bool *ends);
void routes_destroy(struct routes *routes);
DEFINE_SCOPED(routes)

enum route_tier edge_tier(const struct heap *heap, uint32_t parent, struct heap_name edge);
