/* Writes the shadow that abi.h describes. */
#pragma once

#include "agent/core/agent.h"

static inline uint32_t *shadow_in_chunk(uint64_t directory_entry, VALUE object)
{
    uint64_t chunk = shadow_chunk_of(directory_entry);
    return (uint32_t *)GEOMETRY.chunks + chunk * SHADOW_CHUNK_ENTRIES +
           shadow_index_in_chunk(object);
}

/* The slot's entry. Without `create`, or without room, it is NULL if its granule has no chunk. */
uint32_t *shadow_search(VALUE object, bool create);

VALUE shadow_set_slowly(VALUE object, uint32_t row);

/* Says which row the slot's new object is in; 0 if it was not recorded. Returns the object. */
static ALWAYS_INLINE VALUE shadow_set(VALUE object, uint32_t row)
{
    uint64_t granule = object >> SHADOW_GRANULE_BITS;
    uint64_t first = ((const uint64_t *)GEOMETRY.directory)[granule & GEOMETRY.directory_mask];
    if (UNLIKELY(first >> SHADOW_CHUNK_BITS != granule))
        return first || row ? shadow_set_slowly(object, row) : object;
    *shadow_in_chunk(first, object) = row;
    return object;
}
