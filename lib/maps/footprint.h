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

struct footprint footprint_read(struct process *process);
/* Says where the process grew most, in a sentence with a space before it; or gives "". */
const char *footprint_largest_rise(const struct footprint *before, const struct footprint *after);
/* The growth outside Ruby's heap and malloc's, as in stacks and mappings. */
uint64_t footprint_rise_beyond_heaps(const struct footprint *before, const struct footprint *after);
