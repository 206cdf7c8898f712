/* Passes a call that came through an import stub to the handler of its binding. */
#include "agent/core/entries.h"
#include "agent/tracers/tracer.h"

_Static_assert(offsetof(struct agent_control, gate) == 0 && sizeof(struct binding) == 32 &&
                   offsetof(struct agent_control, traces_heap) == 1 &&
                   offsetof(struct agent_control, skips_unsampled) == 3 &&
                   offsetof(struct agent_control, until_buffer_sample) == 24 &&
                   BUFFERS_MALLOC == 1 && BUFFERS_CALLOC == 2 && LARGE_BUFFER_SIZE == 0x8000 &&
                   offsetof(struct binding, import) == 24 && IMPORT_clock_gettime == 0 &&
                   offsetof(struct binding, for_buffers) == 28 && BINDING_COUNT == 256 &&
                   offsetof(struct hooked_call, return_address) == 88,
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
