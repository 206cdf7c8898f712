#include "agent/core/shadow.h"

#include "agent/core/tables.h"

static uint32_t take_chunk(void)
{
    uint32_t entries = shadow_chunk_entries(VM.objects.slots.smallest);
    uint64_t capacity = (uint64_t)GEOMETRY.chunk_capacity * SHADOW_CHUNK_ENTRIES / entries;
    shared()->smallest_slot = VM.objects.slots.smallest;
    return take_budgeted(&shared()->chunks_used, 1, (uint32_t)capacity, entries * sizeof(uint32_t),
                         PRIORITY_SHADOW);
}

uint32_t *shadow_search(VALUE object, bool create)
{
    uint64_t granule = object >> SHADOW_GRANULE_BITS;
    uint32_t chunk = 0;
    for (uint32_t attempt = 0; attempt < SHADOW_PROBES; attempt++) {
        uint64_t *place = (uint64_t *)GEOMETRY.directory +
                          shadow_probe(granule, attempt, GEOMETRY.directory_mask);
        uint64_t entry = ATOMIC_LOAD(*place);
        if (!entry) {
            if (create && !chunk)
                chunk = take_chunk();
            if (!chunk)
                return NULL;
            uint64_t fresh = granule << SHADOW_CHUNK_BITS | chunk;
            if (ATOMIC_SWAP_IF(*place, &entry, fresh))
                entry = fresh;
        }
        if (entry >> SHADOW_CHUNK_BITS == granule)
            return shadow_in_chunk(entry, object, VM.objects.slots.smallest);
    }
    return NULL;
}

VALUE shadow_set_slowly(VALUE object, uint32_t row)
{
    uint32_t *entry = shadow_search(object, row != 0);
    if (entry)
        *entry = row;
    else if (row)
        ATOMIC_ADD(shared()->totals.untracked, 1);
    return object;
}
