/*
 * --native: samples the bytes that malloc() and mmap() give out, and follows the sampled blocks
 * until they are released. All of it runs under the rules in tracers/tracer.h.
 */
#pragma once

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

struct native_sample {
    uint32_t tally;
    uint64_t size;
    uint64_t weight; /* 0 if this is no sample */
};

struct native_sample native_sample_slowly(struct thread_state *thread, uint64_t size);
/* Takes the stack for a block that is already known to stand for `weight` bytes. */
struct native_sample native_sample_of_weight(uint64_t size, uint64_t weight);

/* Before the call that allocates, while whatever it replaces is still whole. */
static inline struct native_sample native_sample(uint64_t size)
{
    if (!tracing(TRACER_NATIVE))
        return (struct native_sample){0};
    struct thread_state *thread = this_thread();
    if (UNLIKELY(size >= thread->bytes_to_sample))
        return native_sample_slowly(thread, size);
    thread->bytes_to_sample -= (uint32_t)size;
    return (struct native_sample){0};
}

/* Once the call has succeeded. */
void native_count(struct native_sample sample);
