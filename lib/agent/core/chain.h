/*
 * A lock-free hash table with chaining, over arrays that the host has laid out.
 *
 * Each record starts with the 32-bit index of the next one in its bucket, and index 0 is none.
 * Records are never unlinked. The caller compares keys and allocates, so interning looks like this:
 *
 *     struct chain chain = chain_open(CHAINED_TABLE(items, buckets, struct item), hash);
 *     for (const struct item *item; (item = chain_next(&chain));) {
 *         if (item->key == key)
 *             return chain.index;
 *     }
 *     uint32_t index = take_budgeted(...);
 *     if (!index)
 *         return 0;
 *     item_at(index)->key = key;
 *     return chain_add(&chain, index);
 *
 * Two threads can add the same key at once, so whoever reads the table must merge duplicates.
 * Links may be in shared memory, so each is checked, and a walk ends even if they form a cycle.
 */
#pragma once

#include "agent/core/agent.h"

#define MAX_CHAIN_STEPS 4096

/* It must be made from the control page, which is the only memory whose addresses are trusted. */
struct chained_table {
    uint64_t records;
    uint64_t buckets;
    uint32_t unit_size; /* the bytes from one index to the next */
    uint32_t capacity;
    uint32_t bucket_mask;
};

/* From two struct trace_array. The number of buckets is a power of two. */
#define CHAINED_TABLE(record_array, bucket_array, type)                                            \
    ((struct chained_table){(record_array).start, (bucket_array).start, sizeof(type),              \
                            (uint32_t)(record_array).capacity,                                     \
                            (uint32_t)(bucket_array).capacity - 1})

/* A walk along one bucket's records, newest first. */
struct chain {
    struct chained_table table;
    uint32_t *bucket;
    uint32_t first;
    uint32_t index; /* of the record that chain_next() gave last */
    uint32_t steps;
};

/* The low bits of `hash` choose the bucket, so pass a key through hash_mix(). */
static ALWAYS_INLINE struct chain chain_open(struct chained_table table, uint32_t hash)
{
    uint32_t *bucket = (uint32_t *)table.buckets + (hash & table.bucket_mask);
    return (struct chain){.table = table, .bucket = bucket, .first = ATOMIC_LOAD(*bucket)};
}

static ALWAYS_INLINE uint32_t *chain_link(const struct chain *chain, uint32_t index)
{
    return (uint32_t *)(chain->table.records + (uint64_t)index * chain->table.unit_size);
}

/* Whether the walk has reached its bound, so that it may have missed records. */
static ALWAYS_INLINE bool chain_is_too_long(const struct chain *chain)
{
    return chain->steps == MAX_CHAIN_STEPS;
}

/* The next record, or NULL after the last. */
static ALWAYS_INLINE void *chain_next(struct chain *chain)
{
    /* The load is atomic so that the compiler cannot repeat it after the check. */
    uint32_t index = chain->steps ? ATOMIC_LOAD(*chain_link(chain, chain->index)) : chain->first;
    if (!index || index >= chain->table.capacity || chain_is_too_long(chain))
        return NULL;
    chain->index = index;
    chain->steps++;
    return chain_link(chain, index);
}

/* Publishes a new record, whose key has been written. Returns `index`. */
static ALWAYS_INLINE uint32_t chain_add(const struct chain *chain, uint32_t index)
{
    uint32_t first = chain->first;
    do {
        *chain_link(chain, index) = first;
    } while (!ATOMIC_SWAP_IF(*chain->bucket, &first, index));
    return index;
}
