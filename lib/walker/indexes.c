/*
 * Numbers the objects in the order in which they are found. These tables are most of the memory
 * that a snapshot takes. So the queue has only the distance from each object to the next, as a
 * zigzag varint, which is one or two bytes for most.
 */
#include "abi/agent.h"
#include "walker/walker.h"

static struct walker_granule *granule_of(const struct walker *walker, VALUE object)
{
    uint64_t number = object >> SHADOW_GRANULE_BITS;
    for (uint32_t attempt = 0;; attempt++) {
        struct walker_granule *entry =
            &walker->setup.granules[shadow_probe(number, attempt, walker->setup.granule_mask)];
        if (entry->granule == number || !entry->indexes)
            return entry;
    }
}

static uint32_t slot_of(const struct walker *walker, VALUE object)
{
    return (uint32_t)shadow_index_in_chunk(object, walker->setup.traits.slots.smallest);
}

static uint32_t entry_of(uint32_t index, VALUE object)
{
    return index << WALKER_CHECK_BITS | (object / sizeof(VALUE) % (1U << WALKER_CHECK_BITS));
}

uint32_t index_of(const struct walker *walker, VALUE object)
{
    const uint32_t *indexes = is_heap_object(object) ? granule_of(walker, object)->indexes : NULL;
    uint32_t entry = indexes ? indexes[slot_of(walker, object)] : 0;
    uint32_t index = entry >> WALKER_CHECK_BITS;
    return entry == entry_of(index, object) ? index : 0;
}

static void enqueue(struct walker *walker, VALUE object)
{
    struct walker_cursor *last = &walker->last_found;
    uint64_t code = object >= last->object ? (object - last->object) / sizeof(VALUE) << 1
                                           : (last->object - object) / sizeof(VALUE) << 1 | 1;
    for (; code >= 0x80; code >>= 7)
        walker->setup.queue[last->offset++] = (uint8_t)(code | 0x80);
    walker->setup.queue[last->offset++] = (uint8_t)code;
    last->object = object;
}

VALUE next_object(const struct walker *walker, struct walker_cursor *cursor)
{
    if (cursor->index == walker->status.found)
        return 0;
    uint64_t code = 0;
    for (uint32_t shift = 0, byte = 0x80; byte & 0x80; shift += 7) {
        byte = walker->setup.queue[cursor->offset++];
        code |= (uint64_t)(byte & 0x7f) << shift;
    }
    uint64_t distance = (code >> 1) * sizeof(VALUE);
    cursor->index++;
    return cursor->object += code & 1 ? -distance : distance;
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
    if (granule->indexes && granule->indexes[slot_of(walker, object)])
        return granule->indexes[slot_of(walker, object)] >> WALKER_CHECK_BITS;
    if (!is_alive(walker, object))
        return 0;
    if (walker->status.found + 1 == setup->object_capacity ||
        walker->chunks_used == setup->chunk_capacity) {
        walker->status.overflowed = true;
        return 0;
    }
    if (!granule->indexes) {
        granule->granule = object >> SHADOW_GRANULE_BITS;
        granule->indexes =
            (uint32_t *)setup->chunks +
            (size_t)walker->chunks_used++ * shadow_chunk_entries(setup->traits.slots.smallest);
    }
    enqueue(walker, object);
    granule->indexes[slot_of(walker, object)] = entry_of(++walker->status.found, object);
    return walker->status.found;
}
