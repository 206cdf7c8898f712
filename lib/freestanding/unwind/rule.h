/* Runs an FDE's call frame instructions, to learn how to get from a frame to its caller's. */
#pragma once

#include "freestanding/unwind/eh_frame.h"

enum unwind_base {
    BASE_UNCHANGED,
    BASE_UNDEFINED, /* for the return address: this is the outermost frame */
    BASE_UNKNOWN,   /* described in a way that is not followed */
    BASE_STACK_POINTER,
    BASE_FRAME_POINTER,
    BASE_CALLER_STACK, /* the canonical frame address (CFA) */
};

struct unwind_value {
    uint8_t base;
    bool loaded; /* the value is stored at base + offset, instead of being that sum */
    int32_t offset;
};

struct unwind_rule {
    struct unwind_value sp; /* all three are the caller's */
    struct unwind_value fp;
    struct unwind_value pc;
    uint64_t function;
    bool is_signal_frame; /* the caller was interrupted, so its pc is no return address */
};

bool unwind_rule_find(const struct unwind_tables *tables, uint64_t address,
                      struct unwind_rule *rule);
