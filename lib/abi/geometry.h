/*
 * Lays out the tables for a --max-memory. They cost only what is touched, so each table that grows
 * has the address space to take all of it, and a common budget bounds their sum.
 */
#pragma once

#include "abi/agent.h"

#define MAX_MEMORY_FLOOR (1ULL << 20)
#define MAX_MEMORY_CEILING (16ULL << 30)
/*
 * Set in a `max_memory` for a process whose address space is limited or locked. Each table then has
 * a fixed share, and all of them reserve no more than --max-memory.
 */
#define FIXED_SHARES 1U

struct address_range {
    uint64_t start;
    uint64_t end;
};

/* What a reset can empty: the tables of objects, stacks and native memory, or of the tracers. */
struct table_group {
    struct address_range shared;
    struct address_range private;
};

struct tables_plan {
    struct agent_geometry geometry;
    uint64_t shared_size;
    uint64_t size;
    struct table_group objects;
    struct table_group traces;
};

bool max_memory_is_valid(uint64_t max_memory);
/* `max_memory` is valid. With `base` 0, the plan holds offsets. */
struct tables_plan tables_plan(uint64_t max_memory, uint64_t base);
/* The budget with which a recording of these tracers starts, if memory is not short. */
struct agent_budget tables_budget(uint64_t max_memory, uint32_t tracers);
