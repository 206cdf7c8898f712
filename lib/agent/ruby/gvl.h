/*
 * What a hook on a library may read of Ruby, given that it runs on any thread at any time.
 *
 * A thread's context, control frames and environments never move, so it can always read its own.
 * The code, method entries, classes and strings that they point to are objects, which the holder of
 * the GVL can move at any moment. Only that holder may read them or call Ruby's API.
 */
#pragma once

#include "agent/tracers/tracer.h"

/* The context of this very thread if it is running Ruby code and its frames can be read, else 0. */
uint64_t running_context(void);
/* Whether this thread may read objects. If so, only this thread can make that untrue. */
bool may_read_objects(uint64_t context);
/* The same while the frames' offsets are unproved or rejected. It is never true during a GC. */
bool may_call_ruby(void);
bool during_gc(void);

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
