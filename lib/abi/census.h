/* What a count of the heap gives for each row, whether the host makes it or the agent at exit. */
#pragma once

#include <stdint.h>

/* The bits of agent_shared's `counted_at_exit`. */
enum {
    EXIT_COUNT_MADE = 1,
    EXIT_COUNT_HAS_BYTES = 2,
    EXIT_COUNT_HAS_AGES = 4,
};

struct row_count {
    uint32_t retained;
    uint32_t survivors;
    uint32_t ageless;    /* retained objects for which the GC keeps no age; none is a survivor */
    uint32_t slot_words; /* the part of `bytes` that is in the heap's slots, in units of 8 */
    uint64_t bytes;
    uint64_t survivor_bytes;
};
