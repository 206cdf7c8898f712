/*
 * A direct call cannot be sure to reach the resident area, so a hooked one goes through a
 * trampoline in the slack after its module's code. The trampoline is also that patch's undo log,
 * and goes when the module is unloaded. Detach leaves it there, since a thread may be in it.
 */
#pragma once

#include "abi/tracers.h"
#include "freestanding/elf/program_headers.h"

/* A call or jump to a function that a tracer needs. */
struct call_site {
    struct memory_range code; /* the segment that it is in */
    uint64_t operand;
    int32_t distance; /* what the operand holds */
    struct binding binding;
};

struct trampoline {
    uint64_t code;
    uint32_t operand; /* from the start of the segment */
    int32_t distance; /* as it was */
    uint64_t stub;
};

/* Where the site's trampoline is from an earlier attach, or else can go. 0 if there is no room. */
uint64_t trampoline_place(const struct memory_reader *memory, const struct call_site *site);
struct trampoline trampoline_for(const struct call_site *site, uint64_t stub);
/*
 * Finds the next site in `site->code` that leads to its trampoline, and gives it as it was before,
 * with no binding. `*place` starts at 0. False after the last.
 */
bool trampolines_next_in_use(const struct memory_reader *memory, uint64_t *place,
                             struct call_site *site);
