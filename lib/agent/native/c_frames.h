/* Walks this thread's C stack by the modules' unwind tables. A damaged frame ends the walk. */
#pragma once

#include "agent/native/native.h"
#include "freestanding/unwind/step.h"

#define MODULES_REMEMBERED 8

struct c_walk {
    struct unwind_memory memory;
    struct unwind_frame next;
    enum unwind_result result;
    uint64_t stack_start;
    uint64_t readable_start; /* of the pages of the stack that were tested last */
    uint64_t readable_size;
    uint32_t checked[MODULES_REMEMBERED];
    uint32_t checked_count;
};

struct c_frame {
    uint64_t address;
    uint64_t function; /* 0 if it has no unwind table */
    uint32_t index;    /* in TABLE_FRAMES; 0 if there was no room */
};

/* `innermost` is a frame that lasts for the whole walk. */
void c_walk_begin(struct c_walk *walk, const struct unwind_frame *innermost);
/* Passes over memprof's own frames and JIT code. After false, `result` says why it ended. */
bool c_walk_next(struct c_walk *walk, struct c_frame *frame);
