/* Builds a heap from the walker's records. They come from the target's code, so none is trusted. */
#pragma once

#include "abi/walker.h"
#include "heap/graph.h"
#include "snapshot/garbage.h"

struct records {
    struct heap *heap;
    struct reached_slots *reached; /* if the caller sets it, it gets each address */

    /* Private. */
    const struct process *copy;
    struct object_traits traits;
    bool all_keys;
    index_list texts; /* maps the walker's number for a text to the heap's index */
    uint32_t owner;
    uint64_t contents_room;
    uint32_t last_contents;
    uint64_t untrimmed_bytes;
    uint32_t highest_target;
    uint32_t imemo_details[16];
};

/* An object's `site` is its row of the recording, or ROW_DROPPED. */
#define ROW_DROPPED HEAP_MAX_SITES

struct records *records_create(const struct process *copy, int series, bool all_keys);
void records_destroy(struct records *records);
DEFINE_SCOPED(records)

/* False if they make no sense. */
MUST_CHECK bool records_take(struct records *records, const uint32_t *words, size_t count);
/* Hands over the heap, which is not sealed yet. NULL if some object is missing. */
struct heap *records_finish(struct records *records);
