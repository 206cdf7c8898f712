#include "agent/tracers/threads.h"

#define PROBES 32

struct thread_state *thread_search(uint64_t owner)
{
    for (uint32_t probe = 0; probe < PROBES; probe++) {
        struct thread_state *thread = thread_at(hash_mix(owner) + probe);
        uint64_t present = ATOMIC_LOAD(thread->owner);
        if (present == owner || (!present && ATOMIC_SWAP_IF(thread->owner, &present, owner)))
            return thread;
    }
    trace_crowded(TRACER_REQUESTS);
    return thread_at(hash_mix(owner));
}
