/* Finds the list of heap pages by its shape, which needs neither symbols nor offsets. */
#pragma once

#include "agent/core/agent.h"

/* Tries to fill in control.learned.heap, starting from any live object. */
void heap_layout_learn(VALUE object);
/* The address of the GC count, or 0 if the host could not tell. */
uint64_t gc_count_address(void);
/* The array of pointers to page headers. */
const uint64_t *heap_pages(const struct heap_layout *layout, uint64_t *count);
