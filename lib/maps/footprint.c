#include "maps/footprint.h"

#include "base/log.h"
#include "base/numbers.h"
#include "maps/address_space.h"

struct footprint footprint_read(struct process *process)
{
    SCOPED(address_space) space = NULL;
    if (!log_if_error(address_space_read(process, &space), "sorting the address space"))
        return (struct footprint){0};
    struct footprint footprint = {.known = true,
                                  .reads_malloc = space->malloc.allocator != NULL,
                                  .malloc_free = malloc_unused_bytes(space),
                                  .free_slots = ruby_heap_unused_bytes(space),
                                  .transient_heap = space->transient_heap};
    for (int kind = 0; kind < REGION_KINDS; kind++)
        footprint.resident[kind] = space->by_kind[kind].resident;
    footprint.malloc_in_use = space->malloc_total.resident - footprint.malloc_free;
    return footprint;
}

const char *footprint_largest_rise(const struct footprint *before, const struct footprint *after)
{
    static const char *const places[REGION_KINDS] = {
        [KIND_RUBY_HEAP] = " The largest rise is in Ruby's heap.",
        [KIND_MALLOC] = " The largest rise is in malloc's memory.",
        [KIND_IMAGE] = " The largest rise is in the code and data of libraries.",
        [KIND_MAPPED_FILE] = " The largest rise is in mapped files.",
        [KIND_STACK] = " The largest rise is in the stacks of threads and Fibers.",
        [KIND_JIT] = " The largest rise is in JIT code.",
        [KIND_OTHER] = " The largest rise is in memory that was mapped without malloc."};
    const char *place = "";
    uint64_t most = 0;
    for (int kind = 0; before->known && kind < REGION_KINDS; kind++) {
        uint64_t bytes = rise(before->resident[kind], after->resident[kind]);
        if (places[kind] && bytes > most) {
            most = bytes;
            place = places[kind];
        }
    }
    /* The memory of an allocator that memprof cannot read is among the other mappings. */
    return place == places[KIND_OTHER] && !after->reads_malloc
               ? " The largest rise is in anonymous mappings, which may be malloc's."
               : place;
}

uint64_t footprint_rise_beyond_heaps(const struct footprint *before, const struct footprint *after)
{
    uint64_t bytes = 0;
    for (int kind = 0; before->known && kind < REGION_KINDS; kind++) {
        if (kind != KIND_RUBY_HEAP && kind != KIND_MALLOC && kind != KIND_MEMPROF)
            bytes += rise(before->resident[kind], after->resident[kind]);
    }
    return rise(rise(before->transient_heap, after->transient_heap), bytes);
}
