/* Finds the GC's object space and its heap pages from inside the target. */
#pragma once

#include "agent/core/agent.h"

/* Tries to fill in control.learned.heap, starting from any live object. */
void heap_layout_learn(VALUE object);
/* The address of the GC count, or 0 if the host could not tell. */
uint64_t gc_count_address(void);
