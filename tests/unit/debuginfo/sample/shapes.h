/* Compiled into both the sample modules and the tests, which compare DWARF with offsetof. */
#pragma once

#include <stdint.h>

struct frame {
    const uint64_t *pc;
    char flag;
    void *iseq;
    uint16_t depth;
};

struct context {
    char name[70000];
    struct frame *frame;
    unsigned interrupted : 1;
    union {
        uint64_t word;
        const struct {
            uint32_t low;
            uint32_t high;
        };
    };
    struct frame bottom, *top;
};

struct only_in_last_unit {
    char tag;
    double value;
};
