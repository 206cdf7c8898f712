/*
 * What the host and the agent agree on for buffers: the memory that Ruby takes for its objects
 * outside their slots.
 *
 * Each buffer's bytes are added to a row of the line that caused it. A large buffer always goes to
 * an exact row, which has its stack. Small ones go to rows without a stack, and are also sampled by
 * bytes. Large buffers and samples are followed until they are freed, which gives the peak.
 */
#pragma once

#include "abi/blocks.h"
#include "base/memory_range.h"

#define LARGE_BUFFER_SIZE (32U << 10)
#define BUFFER_SAMPLE_INTERVAL (256U << 10)

#define MAX_TRANSIENT_SIZE 2032 /* TRANSIENT_HEAP_ALLOC_MAX, less a header */

/* Ruby 2.6 to 3.2 give small buffers of young objects out of this; see transient_heap.c. */
struct transient_heap {
    uint64_t using_blocks;
    uint64_t marked_blocks;
    uint64_t free_blocks;
    uint32_t total_objects;
    uint32_t total_marked_objects;
    uint32_t total_blocks;
    uint32_t status;
};

/* In the control page, for one recording. */
struct buffer_setup {
    struct memory_range callers;        /* other calls are a JIT compiler's, for its own work */
    struct memory_range page_allocator; /* the function that gets the headers of the heap's pages */
    uint64_t transient_heap;            /* struct transient_heap, or 0 */
    bool has_sized_slots;               /* they differ from page to page */
};

/* What is known of the followed buffers of one exact row. */
struct buffer_tally {
    uint32_t row;
    uint32_t highs;   /* buffer_totals.highs when `live` last changed */
    uint64_t live;    /* the bytes that they stand for */
    uint64_t at_peak; /* `live` at the latest high, unless there has been another since `highs` */
    uint64_t sampled; /* the bytes that its samples stood for, which other rows have too */
};

struct buffer_totals {
    uint32_t tallies_used;
    uint32_t blocks_used;
    uint32_t epoch; /* of the window that the rest belongs to */
    uint32_t highs; /* how often `peak` has risen */
    uint64_t live;
    uint64_t peak;
    uint64_t peak_at;    /* nanoseconds since the Unix epoch, or 0 */
    uint64_t unfollowed; /* the bytes that had no room to be followed */
};

struct buffer_geometry {
    struct trace_array tallies; /* shared; entry 0 is not used */
    struct block_geometry blocks;
};
