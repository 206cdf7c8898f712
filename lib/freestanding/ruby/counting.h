/* Adds one object of the heap to its row's count: its bytes, and whether it has outlived a GC. */
#pragma once

#include "abi/census.h"
#include "freestanding/ruby/heap_pages.h"
#include "freestanding/ruby/sizes.h"

/* Enough of a page's header for the last of its bitmaps. */
#define MAX_PAGE_BITMAPS_END 2048

struct object_counter {
    struct object_sizer sizer;
    bool has_bytes;
    bool has_ages;
};

struct counted_slot {
    uint64_t address;
    uint32_t size;
    const uint64_t *words;  /* as object_buffer_bytes() needs them */
    const uint64_t *header; /* its page's, up to page_bitmaps_end(); may be NULL */
};

/* Sets `has_bytes` and `has_ages` by what is known of this Ruby. */
void object_counter_init(struct object_counter *counter, const struct vm_description *vm,
                         const struct heap_layout *layout, struct memory_reader memory);
uint32_t page_bitmaps_end(const struct object_traits *traits);

void count_object(struct object_counter *counter, const struct counted_slot *slot,
                  struct row_count *count);
