#include "agent/tracers/tracer.h"

#include "agent/core/job.h"
#include "agent/ruby/gvl.h"

uint64_t trace_clock_of(enum trace_clock clock)
{
    uint64_t time[2] = {0};
    uint64_t function = TRACING.clock_gettime;
    if (function)
        ((int (*)(int, uint64_t *))function)(clock, time);
    return time[0] * 1000000000 + time[1];
}

bool call_timed(struct hooked_call *call, struct span *span)
{
    span->began = trace_clock();
    if (!call_original(call))
        return false;
    span->ended = trace_clock();
    return true;
}

void trace_crowded(uint32_t tracers)
{
    if (tracers & ~trace_header()->crowded)
        __atomic_fetch_or(&trace_header()->crowded, tracers, __ATOMIC_RELAXED);
}

void trace_blind_spot(uint32_t found)
{
    if (found & ~trace_header()->blind_spots)
        __atomic_fetch_or(&trace_header()->blind_spots, found, __ATOMIC_RELAXED);
}

void tracers_tick(bool exiting)
{
    if (TRACING.modules_changed && !exiting)
        job_request();
    if (tracing(TRACER_GC))
        gc_tick();
    if (tracing(TRACERS_OF_HEAP | TRACER_BUFFERS))
        gvl_note_allocation();
    /* The VM calls malloc() and free() while it takes itself apart. */
    if (exiting)
        __atomic_fetch_and(&TRACING.on, ~(uint32_t)TRACER_BUFFERS, __ATOMIC_RELAXED);
    if (tracing(TRACER_GETRUSAGE))
        resources_tick(exiting);
}
