/* Follows large and sampled buffers until they are freed, and remembers their highest sum. */
#pragma once

#include "agent/core/block_table.h"

#define BUFFERS (GEOMETRY.buffers)

/* The exact row's tally, which is made if need be. 0 if there is no room. */
uint32_t tally_of_row(uint32_t row);

/* The capacity is a power of two. */
static inline struct buffer_tally *buffer_tally_at(uint32_t index)
{
    return (struct buffer_tally *)BUFFERS.tallies.start + (index & (BUFFERS.tallies.capacity - 1));
}

static inline bool buffer_may_be_followed(uint64_t address)
{
    return block_may_be_followed(&BUFFERS.blocks, address);
}

/* Adds its weight to what is live. */
void buffer_follow(uint64_t address, struct block_sample sample);
/* Undoes that, and gives the sample. It has no weight if the buffer is from before a reset. */
struct block_sample buffer_release(uint64_t address);
