/* What a process's resident memory is used for, and where it has grown. */
#pragma once

#include "maps/regions.h"

struct footprint {
    bool known; /* else all are 0 */
    bool reads_malloc;
    uint64_t resident[REGION_KINDS];
    uint64_t malloc_in_use;
    uint64_t malloc_free;
    uint64_t free_slots;
    uint64_t transient_heap; /* part of KIND_OTHER */
};

static inline uint64_t rise(uint64_t before, uint64_t after)
{
    return after > before ? after - before : 0;
}

struct footprint footprint_read(struct process *process);
/* A sentence with a space before it, or "". */
const char *footprint_largest_rise(const struct footprint *before, const struct footprint *after);
/* Outside Ruby's heap and malloc's. */
uint64_t footprint_rise_beyond_heaps(const struct footprint *before, const struct footprint *after);
