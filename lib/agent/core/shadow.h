/* Writes the shadow that abi/agent.h describes. */
#pragma once

#include "agent/core/agent.h"

static ALWAYS_INLINE uint32_t *shadow_in_chunk(uint64_t directory_entry, VALUE object,
                                               uint32_t smallest_slot)
{
    uint64_t chunk = shadow_chunk_of(directory_entry);
    return (uint32_t *)GEOMETRY.chunks + chunk * shadow_chunk_entries(smallest_slot) +
           shadow_index_in_chunk(object, smallest_slot);
}

/* The slot's entry. Without `create`, or without room, it is NULL if its granule has no chunk. */
uint32_t *shadow_search(VALUE object, bool create);

/* The slot's entry, or 0 if it has none. */
static ALWAYS_INLINE uint32_t shadow_get(VALUE object)
{
    uint64_t granule = object >> SHADOW_GRANULE_BITS;
    uint64_t first = ((const uint64_t *)GEOMETRY.directory)[granule & GEOMETRY.directory_mask];
    if (LIKELY(first >> SHADOW_CHUNK_BITS == granule))
        return *shadow_in_chunk(first, object, VM.objects.slots.smallest);
    const uint32_t *entry = first ? shadow_search(object, false) : NULL;
    return entry ? *entry : 0;
}

VALUE shadow_set_slowly(VALUE object, uint32_t row);

/* shadow_set() for a caller that may know VM.objects.slots.smallest as a constant. */
static ALWAYS_INLINE VALUE shadow_set_sized(VALUE object, uint32_t row, uint32_t smallest_slot)
{
    if (UNLIKELY(smallest_slot != USUAL_SLOT_SIZE))
        return shadow_set_slowly(object, row);
    uint64_t granule = object >> SHADOW_GRANULE_BITS;
    uint64_t first = ((const uint64_t *)GEOMETRY.directory)[granule & GEOMETRY.directory_mask];
    if (UNLIKELY(first >> SHADOW_CHUNK_BITS != granule))
        return first || row ? shadow_set_slowly(object, row) : object;
    *shadow_in_chunk(first, object, USUAL_SLOT_SIZE) = row;
    return object;
}

/* Says which row the slot's new object is in; 0 if it was not recorded. Returns the object. */
static ALWAYS_INLINE VALUE shadow_set(VALUE object, uint32_t row)
{
    return shadow_set_sized(object, row, VM.objects.slots.smallest);
}
