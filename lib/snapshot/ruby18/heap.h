/* Ruby 1.8 has no function that lists an object's references, so its heap is read from outside. */
#pragma once

#include "heap/graph.h"
#include "snapshot/ruby18/anatomy.h"

/* What a mark function handed to the collector. */
struct mark {
    enum {
        MARK_VALUE,
        MARK_RANGE, /* the words from `first` up to `second` */
        MARK_TABLE,
        MARK_FRAME,
    } kind;
    uint64_t first;
    uint64_t second;
};

/* Calls a mark function, and adds a struct mark for each call that it makes. False if it failed. */
typedef bool mark_runner_fn(void *context, uint64_t function, uint64_t argument, GArray *marks);

struct ruby18_heap_request {
    const struct ruby18_anatomy *anatomy;
    const struct process *process; /* it must not run */
    uint64_t memory_size;
    const struct registers *registers;
    bool strings; /* their contents, and every key */
    mark_runner_fn *run_marker;
    void *context;
};

struct ruby18_heap {
    struct heap *heap; /* what the roots lead to, without sites; NULL if it makes no sense */
    uint64_t slot_bytes;
    uint64_t unwalked; /* mark functions that failed */
};

struct ruby18_heap ruby18_heap_read(const struct ruby18_heap_request *request);
