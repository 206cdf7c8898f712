/* The sampled blocks that are still held. */
#pragma once

#include "agent/native/native.h"

/* Removes the block if it is sampled. Do it before free(), after which any thread may get it. */
static inline struct block_sample block_take(uint64_t address)
{
    if (!tracing(TRACER_NATIVE) || !block_may_be_followed(&NATIVE.blocks, address))
        return (struct block_sample){0};
    return block_table_take(&NATIVE.blocks, address);
}

static inline void block_count_release(struct block_sample taken)
{
    if (UNLIKELY(taken.weight) && !block_sample_is_stale(taken))
        ATOMIC_ADD(native_tally_at(taken.tally)->released, taken.weight);
}

/* Adds a sample that has been counted, or puts one back. */
void block_keep(uint64_t address, struct block_sample sample);

static inline void block_allocated(uint64_t address, struct block_sample sample)
{
    /* If it is still held, it was freed by a call that no hook saw. */
    block_count_release(block_take(address));
    if (UNLIKELY(sample.weight)) {
        native_count(sample);
        block_keep(address, sample);
    }
}
