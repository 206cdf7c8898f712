/* Weighs the objects that still have their slots, but that the walk did not reach. */
#pragma once

#include "heap/graph.h"
#include "recording/live.h"
#include "ruby/vm.h"

struct garbage_row {
    uint64_t buffer_bytes; /* of Strings and Arrays */
    uint64_t opaque;       /* objects of other types, which may own memory of an unknown size */
    uint64_t data;         /* those of them that wrap a C struct */
};

struct garbage {
    uint64_t bytes; /* of the slots, and of the buffers of Strings and Arrays */
    uint64_t buffer_bytes;
    uint64_t old_bytes; /* in the old generation, which only a major GC collects */
    GArray *rows;       /* struct garbage_row, by the recording's row; NULL if it was not weighed */
};

/* `heap` is what was reached in `copy`, whose original has the VM and the recording. */
struct garbage garbage_weigh(const struct process *copy, const struct ruby_vm *vm,
                             const struct live *live, const struct heap *heap);
void garbage_clear(struct garbage *garbage);
