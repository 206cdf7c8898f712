#include "holdings/memory_parts.h"

#include "base/numbers.h"
#include "holdings/waste.h"

/* A block of malloc's has a header of 8 bytes, and is rounded up to 16. */
#define MALLOC_OVERHEAD 16

const char *memory_part_name(enum memory_part part)
{
    static const char *const names[MEMORY_PARTS] = {[PART_LIVE_OBJECTS] = "live_objects",
                                                    [PART_CODE] = "code",
                                                    [PART_GARBAGE] = "garbage",
                                                    [PART_FREE_SLOTS] = "free_slots",
                                                    [PART_MALLOC_FREE] = "malloc_free",
                                                    [PART_NATIVE] = "native",
                                                    [PART_STACKS] = "stacks",
                                                    [PART_IMAGES] = "images",
                                                    [PART_MEMPROF] = "memprof",
                                                    [PART_OTHER] = "other"};
    return names[part];
}

struct object_demand object_demand_of(const struct holder_tree *tree, uint64_t garbage)
{
    const struct heap *heap = tree->heap;
    struct object_demand demand = {.garbage = garbage, .untouched = tree->root->untouched};
    for (uint32_t i = 1; i < heap->first_root; i++) {
        uint64_t bytes = heap_at(heap, i)->bytes;
        *(heap_is_code(heap, i) ? &demand.code : &demand.live) +=
            bytes + (is_size_of_slot(bytes) ? 0 : MALLOC_OVERHEAD);
    }
    demand.live -= demand.untouched;
    return demand;
}

static uint64_t scale(uint64_t bytes, uint64_t numerator, uint64_t denominator)
{
    return denominator ? (uint64_t)((unsigned __int128)bytes * numerator / denominator) : 0;
}

/*
 * The objects are in the part of the two heaps that is in use, and what they leave of it is native.
 * If they need more, they are in the transient heap or with an allocator that is not known, both
 * of which are other mappings. What even those cannot hold is swapped out, or was never touched.
 */
struct memory_parts memory_parts_divide(const struct footprint *footprint,
                                        struct object_demand demand)
{
    const uint64_t *resident = footprint->resident;
    struct memory_parts parts = {.mapped_files = resident[KIND_MAPPED_FILE],
                                 .knows_malloc = footprint->malloc_in_use > 0};
    uint64_t *bytes = parts.bytes;
    bytes[PART_FREE_SLOTS] = MIN(footprint->free_slots, resident[KIND_RUBY_HEAP]);
    bytes[PART_MALLOC_FREE] = MIN(footprint->malloc_free, resident[KIND_MALLOC]);
    uint64_t in_use = resident[KIND_RUBY_HEAP] + resident[KIND_MALLOC] - bytes[PART_FREE_SLOTS] -
                      bytes[PART_MALLOC_FREE];
    uint64_t wanted = demand.live + demand.code + demand.garbage;
    uint64_t elsewhere = MIN(rise(in_use, wanted), resident[KIND_OTHER]);
    uint64_t granted = MIN(wanted, in_use + elsewhere);

    bytes[PART_GARBAGE] = scale(demand.garbage, granted, wanted);
    bytes[PART_CODE] = scale(demand.code, granted, wanted);
    bytes[PART_LIVE_OBJECTS] = granted - bytes[PART_GARBAGE] - bytes[PART_CODE];
    parts.not_resident = demand.untouched + rise(bytes[PART_LIVE_OBJECTS] + bytes[PART_CODE],
                                                 demand.live + demand.code);
    bytes[PART_CODE] += resident[KIND_JIT];
    bytes[PART_NATIVE] = in_use + elsewhere - granted;
    bytes[PART_STACKS] = resident[KIND_STACK];
    bytes[PART_IMAGES] = resident[KIND_IMAGE];
    bytes[PART_MEMPROF] = resident[KIND_MEMPROF];
    bytes[PART_OTHER] = resident[KIND_OTHER] - elsewhere + parts.mapped_files;
    parts.transient_heap = rise(elsewhere, footprint->transient_heap);
    for (int kind = 0; kind < REGION_KINDS; kind++)
        parts.rss += resident[kind];
    return parts;
}
