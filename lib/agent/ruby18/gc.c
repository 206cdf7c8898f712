/* Ruby 1.8 neither counts nor times its GC, so the `gc` tracer hooks garbage_collect(). */
#include "agent/core/entries.h"
#include "agent/tracers/threads.h"

void agent_collecting(void)
{
    if (!control.gate || !tracing(TRACER_GC_CALLS))
        return;
    trace_scratch()->is_collecting = true;
    trace_scratch()->gc_began = trace_clock();
    trace_scratch()->gc_markings = scratch()->markings;
}

void agent_collected(void)
{
    struct trace_scratch *state = trace_scratch();
    /* With the GC disabled, garbage_collect() marks nothing and only grows the heap. */
    if (!control.gate || !state->is_collecting || state->gc_markings == scratch()->markings)
        return;
    uint64_t pause = trace_clock() - state->gc_began;
    struct trace_header *header = trace_header();
    uint32_t since = header->outside.resets + 1;
    if (header->pauses_since != since) {
        header->gc = (struct gc_counts){0};
        header->longest_pause = 0;
        ATOMIC_STORE(header->pauses_since, since);
    }
    header->gc.major++;
    header->gc.time += pause;
    if (pause > header->longest_pause)
        header->longest_pause = pause;
    if (tracing(TRACER_REQUESTS))
        this_thread()->gc_time += pause;
}
