/* Numbers the objects in the order in which they are found. */
#include "abi/agent.h"
#include "walker/walker.h"

static struct walker_granule *granule_of(const struct walker *walker, VALUE object)
{
    uint64_t number = object >> WALKER_GRANULE_BITS;
    for (uint32_t attempt = 0;; attempt++) {
        struct walker_granule *entry =
            &walker->setup.granules[shadow_probe(number, attempt, walker->setup.granule_mask)];
        if (entry->granule == number || !entry->indexes)
            return entry;
    }
}

static uint32_t slot_of(VALUE object)
{
    return object >> WALKER_SLOT_BITS & (WALKER_CHUNK_ENTRIES - 1);
}

uint32_t index_of(const struct walker *walker, VALUE object)
{
    const uint32_t *indexes = is_heap_object(object) ? granule_of(walker, object)->indexes : NULL;
    uint32_t index = indexes ? indexes[slot_of(object)] : 0;
    return walker->setup.objects[index] == object ? index : 0;
}

/* A stale word on a stack can lead to an object that the GC has found dead but not yet swept. */
static bool is_alive(const struct walker *walker, VALUE object)
{
    if (!slot_is_live(object_flags(object)))
        return false;
    if (walker->setup.api.objspace_garbage_object_p)
        return !(uint8_t)RUBY(walker, objspace_garbage_object_p, object);
    return !walker->setup.api.objspace_markable_object_p ||
           (uint8_t)RUBY(walker, objspace_markable_object_p, object);
}

uint32_t index_visit(struct walker *walker, VALUE object)
{
    if (!is_heap_object(object))
        return 0;
    struct walker_setup *setup = &walker->setup;
    struct walker_granule *granule = granule_of(walker, object);
    if (granule->indexes && granule->indexes[slot_of(object)])
        return granule->indexes[slot_of(object)];
    if (!is_alive(walker, object))
        return 0;
    if (walker->status.found + 1 == setup->object_capacity ||
        walker->chunks_used == setup->chunk_capacity) {
        walker->status.overflowed = true;
        return 0;
    }
    if (!granule->indexes) {
        granule->granule = object >> WALKER_GRANULE_BITS;
        granule->indexes = (uint32_t *)(setup->chunks + walker->chunks_used++ * WALKER_CHUNK_BYTES);
    }
    setup->objects[++walker->status.found] = object;
    return granule->indexes[slot_of(object)] = walker->status.found;
}
