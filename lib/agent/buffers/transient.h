/* Counts the buffers of the transient heap, and keeps them from being counted again in malloc(). */
#pragma once

#include "agent/core/agent.h"

static inline const struct transient_heap *transient_heap(void)
{
    return (const struct transient_heap *)control.buffers.transient_heap;
}

/* After a GC, Ruby copies the buffers that survived it to malloc(), wherever it happens to be. */
static inline bool transient_heap_is_evacuating(void)
{
    enum {
        TRANSIENT_HEAP_ESCAPING = 2
    };
    return transient_heap() && transient_heap()->status == TRANSIENT_HEAP_ESCAPING;
}

/* Counts a request that came before the hook on its object's allocator. For the first lane. */
void transient_count_early(void);

/* The bytes of this call to malloc() that were counted when the transient heap refused them. */
static inline uint64_t transient_paid(uint64_t size)
{
    struct lane *lane = &scratch()->lanes[0];
    if (LIKELY(size != lane->transient_size) || !transient_heap())
        return 0;
    lane->transient_size = 0;
    uint64_t paid =
        lane->transient_count == transient_heap()->total_objects ? lane->transient_paid : 0;
    return paid < size ? paid : size;
}
