#include "heap/routes.h"

enum route_tier edge_tier(const struct heap *heap, uint32_t parent, struct heap_name edge)
{
    const struct heap_object *from = heap_at(heap, parent);
    if (from->type == HEAP_DATA && label_is_local(heap, edge.label))
        return TIER_LOCAL;
    if (edge.label)
        return edge.label == LABEL_CLASS ? TIER_INTERNAL : TIER_NAMED;
    if (heap_is_stack(heap, parent))
        return TIER_STACK;
    bool is_internal = from->type == HEAP_ROOT || (heap->has_names && heap_is_module(from)) ||
                       heap_is_vm_internal(heap, edge.target) ||
                       (heap_is_dead_thread(heap, parent) && heap_lists_threads(heap, edge.target));
    return is_internal ? TIER_INTERNAL : TIER_NAMED;
}

static void reach(struct routes *routes, uint32_t object, struct route route, enum route_tier tier)
{
    routes->to[object] = route;
    routes->tiers[object] = (uint8_t)tier;
    routes->order[routes->count++] = object;
}

static bool is_named_module(const struct heap *heap, uint32_t object)
{
    if (!heap_is_module(heap_at(heap, object)))
        return false;
    /* Ruby makes up names such as #<Class:0x...> too. */
    const char *name = heap_text(heap, heap_detail(heap, object)->name);
    return *name && *name != '#';
}

/* A class that was unloaded still has its name, but no constant leads to it. */
static void reach_modules(struct routes *routes, const bool *ends)
{
    const struct heap *heap = routes->heap;
    const struct route own_name = {heap->root, LABEL_OWN_NAME};
    for (uint32_t i = 1; i < heap->first_root; i++) {
        if (is_named_module(heap, i) &&
            (!heap->has_names ||
             g_str_equal(heap_text(heap, heap_detail(heap, i)->name), "Object")))
            reach(routes, i, own_name, TIER_NAMED);
    }
    for (uint32_t next = 1; heap->has_names && next < routes->count; next++) {
        uint32_t count;
        const struct heap_name *names = heap_names(heap, routes->order[next], &count);
        for (uint32_t i = 0; i < count && !(ends && ends[routes->order[next]]); i++) {
            if (!routes->tiers[names[i].target] && heap_text(heap, names[i].label)[0] == ':' &&
                is_named_module(heap, names[i].target))
                reach(routes, names[i].target, own_name, TIER_NAMED);
        }
    }
}

/* Returns whether it has edges left for a later tier. */
static bool expand(struct routes *routes, uint32_t parent, enum route_tier tier)
{
    bool has_more = false;
    struct edges edges = edges_of(routes->heap, parent);
    for (uint64_t i = 0; i < edges.count; i++) {
        struct heap_name edge = edge_at(&edges, i);
        if (routes->tiers[edge.target])
            continue;
        if (edge_tier(routes->heap, parent, edge) <= tier)
            reach(routes, edge.target, (struct route){parent, edge.label}, tier);
        else
            has_more = true;
    }
    return has_more;
}

struct routes *routes_create(const struct heap *heap, const bool *ends)
{
    struct routes *routes = g_new0(struct routes, 1);
    routes->heap = heap;
    routes->to = large_new(struct route, heap_size(heap));
    routes->tiers = large_new(uint8_t, heap_size(heap));
    routes->order = large_new(uint32_t, heap_size(heap));
    reach(routes, heap->root, (struct route){0}, TIER_NAMED);
    reach_modules(routes, ends);

    SCOPED_LARGE bool *finished = large_new(bool, heap_size(heap));
    for (enum route_tier tier = TIER_NAMED; tier <= TIER_STACK; tier++) {
        for (uint32_t i = 0; i < routes->count; i++) {
            uint32_t parent = routes->order[i];
            if (!finished[i])
                finished[i] = (ends && ends[parent]) || !expand(routes, parent, tier);
        }
    }
    return routes;
}

void routes_destroy(struct routes *routes)
{
    large_free(routes->to);
    large_free(routes->tiers);
    large_free(routes->order);
    g_free(routes);
}
