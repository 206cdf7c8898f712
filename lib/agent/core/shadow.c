#include "agent/core/shadow.h"

#include "agent/core/tables.h"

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
                chunk = take_budgeted(&shared()->chunks_used, 1, GEOMETRY.chunk_capacity,
                                      sizeof(uint32_t[SHADOW_CHUNK_ENTRIES]), PRIORITY_SHADOW);
            if (!chunk)
                return NULL;
            uint64_t fresh = granule << SHADOW_CHUNK_BITS | chunk;
            if (ATOMIC_SWAP_IF(*place, &entry, fresh))
                entry = fresh;
        }
        if (entry >> SHADOW_CHUNK_BITS == granule)
            return shadow_in_chunk(entry, object);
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
