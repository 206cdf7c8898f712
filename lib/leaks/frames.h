/* Turns a recording's stacks into the frames that a leak's report shows. */
#pragma once

#include "analysis/catalog.h"
#include "heap/leaks.h"
#include "process/process.h"

/* Gives struct leak_frame, innermost first, with names that `leaks` owns. `stack` may be NULL. */
GArray *leak_frames_of(struct leaks *leaks, const struct stack *stack);
/* A store at the stack's innermost Ruby frame. */
struct leak_store leak_store_at(struct leaks *leaks, const struct stack *stack);
/* Reads the text of each store's two lines, from the files as the process sees them. */
void leaks_read_source(struct leaks *leaks, const struct process *process);
