/* What the tracers know about each thread. Only that thread writes it, but for `gc_time`. */
#pragma once

#include "agent/tracers/tracer.h"

struct thread_state {
    _Alignas(THREAD_STATE_SIZE) uint64_t owner;
    /* The thread's work since it last finished a request. */
    uint64_t allocated;
    uint64_t allocated_bytes;
    uint64_t gc_time;
    uint64_t queries;
    uint64_t request_bytes; /* all that its latest request has been charged */
    uint64_t page_faults;   /* its own count when it was last charged, or 0 before that */
    uint32_t endpoint;      /* the tally of its latest request, or 0 once that is charged in full */
    int32_t endpoint_fd;
    bool in_libmemcached;
};

_Static_assert(sizeof(struct thread_state) == THREAD_STATE_SIZE, "the host reserves this much");

static inline struct thread_state *thread_at(uint64_t index)
{
    return (struct thread_state *)TRACES.threads.start + (index & (TRACES.threads.capacity - 1));
}

struct thread_state *thread_search(uint64_t owner);

/* Never NULL: threads for which there is no room share an entry, and the report says so. */
static inline struct thread_state *this_thread(void)
{
    uint64_t owner = arch_thread_pointer();
    struct thread_state *thread = thread_at(hash_mix(owner));
    return LIKELY(thread->owner == owner) ? thread : thread_search(owner);
}

static inline void thread_add_bytes(uint64_t bytes)
{
    if (tracing(TRACER_REQUESTS))
        this_thread()->allocated_bytes += bytes;
}
