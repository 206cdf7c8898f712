/*
 * --native: samples the bytes that malloc() and mmap() give out, and follows the sampled blocks
 * until they are released. All of it runs under the rules in tracers/tracer.h.
 */
#pragma once

#include "agent/core/block_table.h"
#include "agent/tracers/threads.h"

#define NATIVE (GEOMETRY.native)

static inline struct native_header *native_header(void)
{
    return (struct native_header *)NATIVE.header;
}

/* Every capacity is a power of two. */
static inline struct native_tally *native_tally_at(uint32_t index)
{
    return (struct native_tally *)NATIVE.tallies.start + (index & (NATIVE.tallies.capacity - 1));
}

/* The bytes that one thread gets from one call site in blocks of about one size. */
struct byte_stream {
    uint32_t until_point;
    uint32_t interval; /* the mean gap when `until_point` was drawn */
    uint32_t random;
    uint32_t epoch;
};

_Static_assert(sizeof(struct byte_stream) == NATIVE_STREAM_SIZE, "the host reserves this much");

struct block_sample native_sample_slowly(struct byte_stream *shared_stream, uint64_t size);
/* Takes the stack for a block that is already known to stand for `weight` bytes. */
struct block_sample native_sample_of_weight(uint64_t size, uint64_t weight);

/* Call it before the allocator: realloc() may free memory that the stack walk reads. */
static ALWAYS_INLINE struct block_sample native_sample(const struct hooked_call *call,
                                                       uint64_t size)
{
    if (!tracing(TRACER_NATIVE))
        return (struct block_sample){0};
    uint64_t key = (arch_thread_pointer() ^ call->return_address << 6) + __builtin_clzll(size | 1);
    /* Streams that share an entry are sampled as one. */
    struct byte_stream *stream = (struct byte_stream *)NATIVE.streams.start +
                                 (hash_mix(key) >> 8 & (NATIVE.streams.capacity - 1));
    uint32_t until_point = __atomic_load_n(&stream->until_point, __ATOMIC_RELAXED);
    if (UNLIKELY(size >= until_point || stream->epoch != shared()->window.epoch))
        return native_sample_slowly(stream, size);
    __atomic_store_n(&stream->until_point, until_point - (uint32_t)size, __ATOMIC_RELAXED);
    return (struct block_sample){0};
}

/* Adds a sample to its tally, once the allocation has succeeded. */
void native_count(struct block_sample sample);
