#include "agent/core/shadow.h"

#include "agent/core/chain.h"
#include "agent/core/tables.h"

static uint32_t take_unit(void)
{
    uint32_t size = shadow_unit_size(control.sample, VM.objects.slots.smallest);
    shared()->smallest_slot = VM.objects.slots.smallest;
    return take_budgeted(&shared()->chunks_used, 1, shadow_capacity(&GEOMETRY, size), size,
                         PRIORITY_SHADOW);
}

/* The directory's entry. Without `create`, or without room, it is 0 if the granule has no chunk. */
static uint64_t find_granule(VALUE object, bool create)
{
    uint64_t granule = object >> SHADOW_GRANULE_BITS;
    uint32_t chunk = 0;
    for (uint32_t attempt = 0; attempt < SHADOW_PROBES; attempt++) {
        uint64_t *place = (uint64_t *)GEOMETRY.directory +
                          shadow_probe(granule, attempt, GEOMETRY.directory_mask);
        uint64_t entry = ATOMIC_LOAD(*place);
        if (!entry) {
            if (create && !chunk)
                chunk = take_unit();
            if (!chunk)
                return 0;
            uint64_t fresh = granule << SHADOW_CHUNK_BITS | chunk;
            if (ATOMIC_SWAP_IF(*place, &entry, fresh))
                entry = fresh;
        }
        if (shadow_probe_has(entry, object))
            return entry;
    }
    return 0;
}

static ALWAYS_INLINE struct chain sparse_chain(VALUE object)
{
    uint32_t mask = GEOMETRY.directory_mask;
    struct chained_table table = {.records = GEOMETRY.chunks,
                                  .buckets = GEOMETRY.directory + sparse_bit_count(mask) / 8,
                                  .unit_size = sizeof(struct sparse_record),
                                  .capacity =
                                      shadow_capacity(&GEOMETRY, sizeof(struct sparse_record)),
                                  .bucket_mask = sparse_chain_count(mask) - 1};
    return chain_open(table, (uint32_t)(object >> SHADOW_GRANULE_BITS));
}

static struct sparse_record *find_record(VALUE object)
{
    struct chain chain = sparse_chain(object);
    struct sparse_record *record = chain_next(&chain);
    while (record && record->object != object)
        record = chain_next(&chain);
    return record;
}

static struct sparse_record *claim_record(VALUE object)
{
    struct chain chain = sparse_chain(object);
    for (struct sparse_record *record; (record = chain_next(&chain));) {
        uint64_t vacant = 0;
        if (!record->object && ATOMIC_SWAP_IF(record->object, &vacant, object))
            return record;
    }
    uint32_t index = chain_is_too_long(&chain) ? 0 : take_unit();
    if (!index)
        return NULL;
    struct sparse_record *record = (struct sparse_record *)GEOMETRY.chunks + index;
    record->object = object;
    chain_add(&chain, index);
    return record;
}

static void clear_sparse(VALUE object)
{
    bool bit_is_shared = false;
    struct chain chain = sparse_chain(object);
    for (struct sparse_record *record; (record = chain_next(&chain));) {
        if (record->object == object) {
            record->entry = 0;
            ATOMIC_STORE(record->object, 0);
        }
        bit_is_shared |= record->object && shadow_bit_of(record->object) == shadow_bit_of(object);
    }
    if (!bit_is_shared)
        bit_clear((uint64_t *)GEOMETRY.directory, shadow_bit_of(object));
}

/* Where the slot's entry is. Without `create`, or without room, it is NULL if it has no place. */
static uint32_t *find_entry(VALUE object, bool create)
{
    if (!shadow_is_sparse(control.sample)) {
        uint64_t granule = find_granule(object, create);
        return granule ? shadow_in_chunk(granule, object, VM.objects.slots.smallest) : NULL;
    }
    struct sparse_record *record = shadow_is_watched(object) ? find_record(object) : NULL;
    if (!record && create && (record = claim_record(object)))
        shadow_watch(object);
    return record ? &record->entry : NULL;
}

uint32_t shadow_get_slowly(VALUE object)
{
    const uint32_t *entry = find_entry(object, false);
    return entry ? *entry : 0;
}

VALUE shadow_set(VALUE object, uint32_t row)
{
    if (shadow_is_sparse(control.sample) && !row) {
        if (shadow_is_watched(object))
            clear_sparse(object);
        return object;
    }
    uint32_t *entry = find_entry(object, row != 0);
    if (entry)
        *entry = row;
    else if (row)
        ATOMIC_ADD(shared()->totals.untracked, 1);
    return object;
}
