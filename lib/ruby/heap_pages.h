/* Reads the pages of Ruby's heap from outside, while the process runs. */
#pragma once

#include "freestanding/ruby/heap_pages.h"
#include "ruby/vm.h"

/* A copy of one page, which lasts for one call. */
struct heap_page_copy {
    uint64_t start; /* of all the memory that the page takes */
    uint64_t end;
    uint64_t header;                 /* its address; 0 in Ruby 1.8 */
    struct heap_page slots;          /* a page that is kept for later use has none */
    const uint8_t *bytes;            /* of the slots */
    bool (*is_live)(uint64_t flags); /* needs only their low byte */
};

static inline bool heap_slot_is_live(const struct heap_page_copy *page, const uint8_t *slot)
{
    return page->is_live(*slot);
}

typedef void heap_page_fn(void *context, const struct heap_page_copy *page);

/* Finds the list of pages by its shape, in a process that need not be attached. */
bool heap_layout_find(const struct ruby_vm *vm, struct heap_layout *layout);

/*
 * The layout may come from the target, and is not trusted. Pages that are released meanwhile are
 * left out. False if most of the heap could not be read.
 */
bool heap_pages_visit(const struct process *process, const struct heap_layout *layout,
                      heap_page_fn *visit, void *context);
/* The same, but quicker: a page need not have its `bytes`. */
bool heap_pages_list(const struct process *process, const struct heap_layout *layout,
                     heap_page_fn *visit, void *context);

struct heap_extent {
    uint64_t bytes; /* of its pages */
    uint64_t slots;
};

/* From a sample of the pages, and so at once for any heap. False if they cannot be found. */
bool heap_extent_estimate(const struct ruby_vm *vm, struct heap_extent *size);
