#include "holdings/untouched.h"

#include "base/numbers.h"
#include "freestanding/ruby/objects.h"
#include "holdings/waste.h"
#include "process/memory.h"
#include "process/page_map.h"

/* Smaller spare capacity shares its pages with other blocks, and so is taken for resident. */
#define MIN_SPARE_TO_LOOK_UP (16U << 10)
/* The rest of a Thread's or a Fiber's size is its stack. What is used of that counts as stacks. */
#define STACK_STRUCT_BYTES 1024

/* The process has run on since the snapshot, so the object may be another by now. */
static uint64_t untouched_capacity(const struct process *process, const struct heap_object *object)
{
    uint64_t spare = spare_capacity_of(object);
    struct RString words; /* an Array has its buffer in `aux` */
    if (!process || spare < MIN_SPARE_TO_LOOK_UP || object->type == HEAP_HASH ||
        !process_peek(process, object->address, &words, sizeof(words)) ||
        (words.basic.flags & T_MASK) != object->type)
        return 0;
    uint64_t end = object->type == HEAP_STRING ? words.ptr + object->length
                                               : words.aux + object->length * sizeof(VALUE);
    uint64_t used = process_bytes_in_use(process, end, spare);
    return rise(used, spare);
}

void untouched_find(const struct holder_tree *tree, const struct process *process)
{
    const struct heap *heap = tree->heap;
    for (uint32_t i = 1; i < heap->first_root; i++) {
        const struct heap_object *object = heap_at(heap, i);
        if (object->bytes < MIN_SPARE_TO_LOOK_UP)
            continue;
        uint64_t bytes = heap_is_stack(heap, i) ? object->bytes - STACK_STRUCT_BYTES
                                                : untouched_capacity(process, object);
        for (struct tree_row *row = tree->rows->pdata[tree->row_of[i]]; row; row = row->parent)
            row->untouched += bytes;
    }
}
