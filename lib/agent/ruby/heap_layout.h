/* Finds the GC's object space and its heap pages from inside the target. */
#pragma once

#include "agent/core/agent.h"
#include "freestanding/memory_reader.h"

/* Reads the process's own memory at any address. `readable_page` is its state, and starts as 0. */
struct memory_reader careful_reader(uint64_t *readable_page);
/* Tries to fill in control.learned.heap, starting from any live object. */
void heap_layout_learn(VALUE object);

/* The size of the object's slot by its page's header. 0 where all are the same, or it is unknown.
 */
static ALWAYS_INLINE uint32_t sized_slot_of(VALUE object)
{
    uint64_t mask = control.learned.page_mask;
    return mask ? *(const uint16_t *)word_at(object & mask) : 0;
}

/* From the result of sized_slot_of(). 0 if the heap's layout is not known. */
static inline uint32_t slot_size(uint32_t sized_slot)
{
    return control.buffers.has_sized_slots ? sized_slot : VM.objects.slots.smallest;
}

/* The address of the GC count, or 0 if the host could not tell. */
uint64_t gc_count_address(void);
