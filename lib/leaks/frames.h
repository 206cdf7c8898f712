/* Turns a recording's stacks into the frames that a leak's report shows. */
#pragma once

#include "analysis/catalog.h"
#include "heap/leaks.h"
#include "process/process.h"
#include "tables/source.h"

/* Some of the agent's stacks, with their names. */
struct named_stacks {
    struct catalog *catalog;

    /* Private. */
    struct profile *profile;
    GArray *nodes;
};

/* `nodes` has the agent's node (uint32_t) of each, or 0, and is overwritten. */
MUST_CHECK struct error *named_stacks_create(const struct table_source *source, GArray *nodes,
                                             struct named_stacks **named);
/* By its place in `nodes`. NULL for node 0. */
const struct stack *named_stack(const struct named_stacks *named, guint index);
void named_stacks_destroy(struct named_stacks *named);
DEFINE_SCOPED(named_stacks)

/* Gives struct leak_frame, innermost first, with names that `leaks` owns. `stack` may be NULL. */
GArray *leak_frames_of(struct leaks *leaks, const struct stack *stack);
/* A store at the stack's innermost Ruby frame. */
struct leak_store leak_store_at(struct leaks *leaks, struct catalog *catalog,
                                const struct stack *stack);
/* Reads the text of each store's two lines, from the files as the process sees them. */
void leaks_read_source(struct leaks *leaks, const struct process *process);
