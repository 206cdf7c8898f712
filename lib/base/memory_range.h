#pragma once

#include <stdbool.h>
#include <stdint.h>

struct memory_range {
    uint64_t start;
    uint64_t size;
};

static inline bool memory_range_has(struct memory_range range, uint64_t address)
{
    return address - range.start < range.size;
}
