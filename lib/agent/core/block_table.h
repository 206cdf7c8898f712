/* The lock-free table of abi/blocks.h. Buffers and --native each have one. */
#pragma once

#include "agent/core/chain.h"
#include "agent/core/tables.h"

/* A block that is followed, and what it stands for. */
struct block_sample {
    uint32_t tally;
    uint32_t wipes; /* control.wipes when `tally` was looked up */
    uint64_t size;
    uint64_t weight; /* 0 if this is no sample */
};

/* A sample is held across the hooked call, during which a reset can empty the tables. */
static inline bool block_sample_is_stale(struct block_sample sample)
{
    return tables_were_emptied(sample.wipes);
}

/* Every malloc() and free() asks the filter, so nearby addresses get nearby entries. */
static inline uint64_t block_filter_index(const struct block_geometry *table, uint64_t key)
{
    return ((key >> 4) + (key >> 19) * 40503) & (table->filter.capacity - 1);
}

/* It reads the filter's bits, which unlike its counts are few enough to stay in the CPU's cache. */
static inline bool block_may_be_followed(const struct block_geometry *table, uint64_t key)
{
    return UNLIKELY(
        bit_is_set((const uint64_t *)table->filter_bits, block_filter_index(table, key)));
}

static ALWAYS_INLINE struct chain block_chain(const struct block_geometry *table, uint64_t key)
{
    return chain_open(CHAINED_TABLE(table->records, table->buckets, struct followed_block),
                      hash_mix(key) >> 8);
}

/* Marks the record as busy, if it has this address. */
static inline bool block_claim(struct followed_block *block, uint64_t address)
{
    return ATOMIC_LOAD(block->address) == address &&
           ATOMIC_SWAP_IF(block->address, &address, BLOCK_BUSY);
}

/* Empties a claimed record. */
struct block_sample block_vacate(const struct block_geometry *table, struct followed_block *claimed,
                                 uint64_t key);
/* Removes the block whose key is its address. Do it before free(), when no other thread has it. */
struct block_sample block_table_take(const struct block_geometry *table, uint64_t address);
/* False if there is no room. `used` counts the table's records. */
bool block_table_add(const struct block_geometry *table, uint32_t *used, enum priority priority,
                     uint64_t key, uint64_t address, const struct block_sample *sample);
