#include "agent/tracers/threads.h"

#include "agent/frames.h"
#include "agent/heap_layout.h"

#define PROBES 32
#define LARGEST_MACHINE_STACK (64U << 20)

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

bool has_gvl(void)
{
    return TRACING.has_gvl && ((int (*)(void))TRACING.has_gvl)();
}

bool during_gc(void)
{
    return !TRACING.during_gc || ((int (*)(void))TRACING.during_gc)();
}

/*
 * A native thread that Ruby keeps for reuse still names the context that it last ran, which may be
 * freed. A running one has a jump buffer further up this stack. Another thread's stack would have
 * this thread's own block in between.
 */
static bool runs_on_this_stack(uint64_t context)
{
    uint64_t here = (uint64_t)__builtin_frame_address(0);
    uint64_t distance = word_at(context + TRACING.context_tag) - here;
    return distance < LARGEST_MACHINE_STACK && distance < arch_thread_pointer() - here;
}

uint64_t running_context(void)
{
    const struct agent_learned *learned = &control.learned;
    if (!learned->checks_passed || learned->route == ROUTE_API)
        return 0;
    /* Otherwise the variable belongs to whoever has the GVL. */
    if (!learned->context_in_tls && !has_gvl())
        return 0;
    uint64_t context = current_context();
    if (!context || (TRACING.context_tag ? !runs_on_this_stack(context) : during_gc()))
        return 0;
    return word_at(context + VM.layout.context_stack) && innermost_frame(context) ? context : 0;
}

static uint64_t compactions(void)
{
    uint64_t count = TRACING.gc.compactions ? gc_count_address() : 0;
    return (count ? word_at(count + TRACING.gc.compactions) : 0) + shared()->move_sequence;
}

void threads_tick(void)
{
    if (shared()->move_sequence % 2 == 0)
        trace_scratch()->compactions_over = compactions();
}

/* A GC leaves alone what a thread is running, unless it moves objects. */
bool objects_are_still(void)
{
    if (!TRACING.gc.minor || !gc_count_address())
        return has_gvl() && !during_gc();
    return !compactions() || (has_gvl() && compactions() == trace_scratch()->compactions_over);
}
