#include "agent/core/block_table.h"

static void filter_change(const struct block_geometry *table, uint64_t key, int16_t change)
{
    uint64_t index = block_filter_index(table, key);
    uint16_t *count = (uint16_t *)table->filter.start + index;
    if (ATOMIC_ADD(*count, change) + change == 0)
        bit_clear((uint64_t *)table->filter_bits, index);
    /* Another thread may have added a block since the count was 0. */
    if (ATOMIC_LOAD(*count))
        bit_set((uint64_t *)table->filter_bits, index);
}

static struct followed_block *claim_vacant(const struct block_geometry *table, uint32_t *used,
                                           enum priority priority, uint64_t key)
{
    struct chain chain = block_chain(table, key);
    struct followed_block *block;
    while ((block = chain_next(&chain))) {
        if (block_claim(block, 0))
            return block;
    }
    /* One more record would put the oldest beyond a walk's bound, and it would look leaked. */
    if (chain_is_too_long(&chain))
        return NULL;
    uint32_t index =
        take_budgeted(used, 1, (uint32_t)table->records.capacity, sizeof(*block), priority);
    if (!index)
        return NULL;
    block = (struct followed_block *)table->records.start + index;
    block->address = BLOCK_BUSY;
    chain_add(&chain, index);
    return block;
}

bool block_table_add(const struct block_geometry *table, uint32_t *used, enum priority priority,
                     uint64_t key, uint64_t address, const struct block_sample *sample)
{
    struct followed_block *block = claim_vacant(table, used, priority, key);
    if (!block)
        return false;
    block->tally = sample->tally;
    block->size = sample->size;
    block->weight = sample->weight;
    filter_change(table, key, 1);
    ATOMIC_STORE(block->address, address);
    return true;
}

struct block_sample block_vacate(const struct block_geometry *table, struct followed_block *claimed,
                                 uint64_t key)
{
    struct block_sample taken = {claimed->tally, control.wipes, claimed->size, claimed->weight};
    filter_change(table, key, -1);
    ATOMIC_STORE(claimed->address, 0);
    return taken;
}

struct block_sample block_table_take(const struct block_geometry *table, uint64_t address)
{
    struct chain chain = block_chain(table, address);
    for (struct followed_block *block; address > BLOCK_BUSY && (block = chain_next(&chain));) {
        if (block_claim(block, address))
            return block_vacate(table, block, address);
    }
    return (struct block_sample){0};
}
