/*
 * The dominator tree of a heap. One object dominates another if every way from the root to the
 * other leads through it, and it retains all that it dominates.
 *
 * A reference counts only if it is as good a way to its target as the target's route. So a stack or
 * one of the VM's caches takes nothing away from the variable that holds the same object. A module
 * that has its name is held by the root.
 */
#pragma once

#include "heap/routes.h"

/* The arrays go by object, and have 0 for one that was not reached. */
struct dominators {
    const struct routes *routes;
    uint32_t *parent;   /* the immediate dominator */
    uint64_t *retained; /* bytes, with the object's own */
};

struct dominators *dominators_create(const struct routes *routes);
void dominators_destroy(struct dominators *dominators);
DEFINE_SCOPED(dominators)

/* `from` must have been reached. */
static inline bool reference_counts(const struct routes *routes, uint32_t from,
                                    struct heap_name edge)
{
    struct route route = routes->to[edge.target];
    if (route.parent == from)
        return true;
    enum route_tier tier = routes->tiers[edge.target];
    return route.label != LABEL_OWN_NAME && routes->tiers[from] <= tier &&
           edge_tier(routes->heap, from, edge) <= tier;
}
