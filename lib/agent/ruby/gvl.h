/*
 * What a hook on a library may read of Ruby, given that it runs on any thread at any time.
 *
 * A thread's context, control frames and environments never move, so it can always read its own.
 * The code, method entries, classes and strings that they point to are objects, which the holder of
 * the GVL can move at any moment. Only that holder may read them or call Ruby's API.
 */
#pragma once

#include "agent/ruby/frames.h"
#include "agent/tracers/tracer.h"

#define MAX_MACHINE_STACK (64U << 20)

/* ruby_thread_has_gvl_p() reads only the thread's own struct, so any thread may call it. */
static inline bool is_outside_blocking_region(void)
{
    return TRACING.has_gvl && ((int (*)(void))TRACING.has_gvl)();
}

static inline bool during_gc(void)
{
    return !TRACING.during_gc || ((int (*)(void))TRACING.during_gc)();
}

/*
 * A native thread that Ruby keeps for reuse still names the context that it last ran, which may be
 * freed. A running context has its jump buffer (`tag`) further up this stack. The stack ends at the
 * thread pointer, so a buffer beyond that is another thread's.
 */
static ALWAYS_INLINE bool runs_on_this_stack(uint64_t context)
{
    uint64_t here = arch_stack_pointer();
    uint64_t distance = word_at(context + TRACING.context_tag) - here;
    return distance < MAX_MACHINE_STACK && distance < arch_thread_pointer() - here;
}

/* running_context() for a hot path, which may know the layout as constants. */
static ALWAYS_INLINE uint64_t running_context_inline(void)
{
    const struct agent_learned *learned = &control.learned;
    if (!learned->checks_passed || learned->frame_access == ACCESS_API)
        return 0;
    /* A context variable that is not thread-local describes whichever thread has the GVL. */
    if (!learned->context_in_tls && !is_outside_blocking_region())
        return 0;
    uint64_t context = current_context();
    if (!context || (TRACING.context_tag ? !runs_on_this_stack(context) : during_gc()))
        return 0;
    return word_at(context + VM.layout.context_stack) && innermost_frame(context) ? context : 0;
}

/* The context of this very thread if it is running Ruby code and its frames can be read, else 0. */
uint64_t running_context(void);
/* Whether this thread may read objects. If so, only this thread can make that untrue. */
bool may_read_objects(uint64_t context);
/* The same while the frames' offsets are unproved or rejected. It is never true during a GC. */
bool may_call_ruby(void);

/* For the hook on compaction: objects begin to move, or have all moved. */
void gvl_note_compaction(bool is_moving);
/* An object has been allocated, so this thread has the GVL and is not in a GC. */
void gvl_note_allocation(void);

/*
 * Ruby 3.2 names a class under the VM's lock. The caller of a hooked function may hold a Ractor's
 * lock, for which the holder of the VM's lock may be waiting.
 */
static inline bool naming_takes_lock(void)
{
    return VM.api.single_main_ractor && !word_at(VM.api.single_main_ractor);
}
