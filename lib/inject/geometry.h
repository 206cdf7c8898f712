/* Divides --max-memory among the tables. They are reserved whole, and cost only what is touched. */
#pragma once

#include "agent/abi.h"

#define LEAST_MAX_MEMORY (1ULL << 20)
#define GREATEST_MAX_MEMORY (16ULL << 30)

struct tables_plan {
    struct agent_geometry geometry;
    uint64_t shared_size;
    uint64_t size;
};

/* `max_memory` is within the limits above. With `base` 0, the geometry holds offsets. */
struct tables_plan tables_plan(uint64_t max_memory, uint64_t base);
