/* The sampled blocks that are still held. */
#pragma once

#include "agent/native/native.h"

/*
 * A counting filter, whose entry is 0 if no sampled block has this hash. Every malloc() and free()
 * reads one, so nearby addresses get nearby entries, which share cache lines.
 */
static inline uint16_t *block_filter(uint64_t key)
{
    return (uint16_t *)NATIVE.filter.start +
           (((key >> 4) + (key >> 19) * 40503) & (NATIVE.filter.capacity - 1));
}

struct native_sample block_take_slowly(uint64_t address);

/* Removes the block if it is sampled. Do it before free(), after which any thread may get it. */
static inline struct native_sample block_take(uint64_t address)
{
    if (!tracing(TRACER_NATIVE) ||
        LIKELY(!__atomic_load_n(block_filter(address), __ATOMIC_RELAXED)))
        return (struct native_sample){0};
    return block_take_slowly(address);
}

static inline void block_count_release(struct native_sample taken)
{
    if (UNLIKELY(taken.weight) && !native_sample_is_stale(taken))
        ATOMIC_ADD(native_tally_at(taken.tally)->released, taken.weight);
}

/* Adds a sample that has been counted, or puts one back. */
void block_keep(uint64_t address, struct native_sample sample);

static inline void block_allocated(uint64_t address, struct native_sample sample)
{
    /* If it is still held, it was freed by a call that no hook saw. */
    block_count_release(block_take(address));
    if (UNLIKELY(sample.weight)) {
        native_count(sample);
        block_keep(address, sample);
    }
}
