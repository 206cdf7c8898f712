#include "agent/tracers/tracer.h"

#include "agent/core/entries.h"
#include "agent/core/job.h"
#include "agent/ruby/gvl.h"

_Static_assert(offsetof(struct agent_control, gate) == 0 && sizeof(struct binding) == 32 &&
                   BINDING_COUNT == 256 && offsetof(struct hooked_call, return_address) == 88,
               "the stubs rely on these");

void agent_imported(struct hooked_call *call)
{
    /* A stub that was copied out of a slot can be called while its tracer is off. */
#define DISPATCH(symbol, tracers, handler)                                                         \
    case IMPORT_##symbol:                                                                          \
        if (tracing(tracers))                                                                      \
            handler(call);                                                                         \
        break;

    switch (call->binding->import) {
        FOR_EACH_IMPORT(DISPATCH) // NOLINT(bugprone-branch-clone)
    default:
        break;
    }
}

uint64_t trace_clock(void)
{
    enum {
        MONOTONIC = 1
    };
    uint64_t time[2] = {0};
    uint64_t function = TRACING.clock_gettime;
    if (function)
        ((int (*)(int, uint64_t *))function)(MONOTONIC, time);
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

void tracers_tick(bool exiting)
{
    if (TRACING.modules_changed && !exiting)
        job_request();
    if (tracing(TRACER_GC))
        gc_tick();
    if (tracing(TRACERS_OF_HEAP))
        gvl_note_allocation();
    if (tracing(TRACER_GETRUSAGE))
        resources_tick(exiting);
}
