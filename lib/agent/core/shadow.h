/* Writes the shadow that abi/agent.h describes. */
#pragma once

#include "agent/core/agent.h"

/* The directory's entry for the object's granule, unless another granule took that place first. */
static ALWAYS_INLINE uint64_t shadow_first_probe(VALUE object)
{
    return ((const uint64_t *)
                GEOMETRY.directory)[object >> SHADOW_GRANULE_BITS & GEOMETRY.directory_mask];
}

static ALWAYS_INLINE bool shadow_probe_has(uint64_t directory_entry, VALUE object)
{
    return directory_entry >> SHADOW_CHUNK_BITS == object >> SHADOW_GRANULE_BITS;
}

static ALWAYS_INLINE uint32_t *shadow_in_chunk(uint64_t directory_entry, VALUE object,
                                               uint32_t smallest_slot)
{
    uint64_t chunk = shadow_chunk_of(directory_entry);
    return (uint32_t *)GEOMETRY.chunks + chunk * shadow_chunk_entries(smallest_slot) +
           shadow_index_in_chunk(object, smallest_slot);
}

static ALWAYS_INLINE uint64_t shadow_bit_of(VALUE object)
{
    return sparse_bit_of(object, GEOMETRY.directory_mask);
}

/* For a sparse shadow. If it is false, a new object in this slot needs no shadow_set(). */
static ALWAYS_INLINE bool shadow_is_watched(VALUE object)
{
    return bit_is_set((const uint64_t *)GEOMETRY.directory, shadow_bit_of(object));
}

/* For a sparse shadow. It lasts until the next shadow_set() of a slot with the same bit. */
static inline void shadow_watch(VALUE object)
{
    bit_set((uint64_t *)GEOMETRY.directory, shadow_bit_of(object));
}

uint32_t shadow_get_slowly(VALUE object);

/* The slot's entry, or 0 if it has none. */
static ALWAYS_INLINE uint32_t shadow_get(VALUE object)
{
    if (shadow_is_sparse(control.sample))
        return shadow_is_watched(object) ? shadow_get_slowly(object) : 0;
    uint64_t first = shadow_first_probe(object);
    if (LIKELY(shadow_probe_has(first, object)))
        return *shadow_in_chunk(first, object, VM.objects.slots.smallest);
    return first ? shadow_get_slowly(object) : 0;
}

/* Says which row the slot's new object is in; 0 if it was not recorded. Returns the object. */
VALUE shadow_set(VALUE object, uint32_t row);

/* The same for a dense shadow. The caller may know VM.objects.slots.smallest as a constant. */
static ALWAYS_INLINE VALUE shadow_set_dense(VALUE object, uint32_t row, uint32_t smallest_slot)
{
    if (UNLIKELY(smallest_slot != USUAL_SLOT_SIZE))
        return shadow_set(object, row);
    uint64_t first = shadow_first_probe(object);
    if (UNLIKELY(!shadow_probe_has(first, object)))
        return first || row ? shadow_set(object, row) : object;
    *shadow_in_chunk(first, object, USUAL_SLOT_SIZE) = row;
    return object;
}
