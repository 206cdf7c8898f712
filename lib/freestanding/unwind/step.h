/* Steps from a frame to its caller's, with or without a rule. */
#pragma once

#include "freestanding/memory_reader.h"
#include "freestanding/unwind/rule.h"

struct unwind_frame {
    uint64_t pc;
    uint64_t sp;
    uint64_t fp;
    bool fp_known;
    bool interrupted; /* the pc is of the next instruction, and need not follow a call */
};

/* An address inside the instruction that the frame is at. */
static inline uint64_t unwind_frame_address(const struct unwind_frame *frame)
{
    return frame->pc - !frame->interrupted;
}

struct unwind_memory {
    struct memory_reader stack; /* both are asked for one word at a time */
    struct memory_reader code;
    uint64_t interpreter_start;
    uint64_t interpreter_end;
    uint64_t program_entry;
};

enum unwind_result {
    UNWIND_STEPPED,
    UNWIND_OUTERMOST,
    UNWIND_LOST,
};

enum unwind_result unwind_by_rule(struct unwind_memory *memory, const struct unwind_rule *rule,
                                  struct unwind_frame *frame);
/* For one of memprof's stubs. */
enum unwind_result unwind_stub(struct unwind_memory *memory, struct unwind_frame *frame);
/* For a module's code that has no unwind tables. */
enum unwind_result unwind_by_frame_pointer(struct unwind_memory *memory,
                                           struct unwind_frame *frame);
/* For code that is in no module. */
enum unwind_result unwind_jit_code(struct unwind_memory *memory, struct unwind_frame *frame);
