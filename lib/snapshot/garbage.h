/* Weighs the objects that still have their slots, but that the walk did not reach. */
#pragma once

#include "heap/graph.h"
#include "recording/live.h"
#include "ruby/vm.h"

struct garbage_row {
    uint64_t buffer_bytes; /* of the types that freestanding/ruby/sizes.h knows */
    uint64_t opaque;       /* objects of other types, which may own memory of an unknown size */
    uint64_t data;         /* those of them that wrap a C struct */
};

struct garbage {
    uint64_t bytes; /* of the slots, and of those buffers */
    uint64_t buffer_bytes;
    uint64_t old_bytes; /* in the old generation, which only a major GC collects */
    GArray *rows;       /* struct garbage_row, by the recording's row; NULL if it was not weighed */
};

/* The slots that a walk has reached, noted as it goes, since its heap may be on disk by the end. */
struct reached_slots;
struct reached_slots *reached_slots_create(void);
void reached_slots_add(struct reached_slots *reached, uint64_t address);
void reached_slots_destroy(struct reached_slots *reached);
DEFINE_SCOPED(reached_slots)

/* The copy's original has the VM and the recording. If `live` is NULL, `rows` is empty. */
struct garbage garbage_weigh(const struct process *copy, const struct ruby_vm *vm,
                             const struct vm_description *description, const struct live *live,
                             const struct reached_slots *reached);
void garbage_clear(struct garbage *garbage);
