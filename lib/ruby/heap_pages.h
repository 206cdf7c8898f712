/* Reads the pages of Ruby's heap from outside, while the process runs. */
#pragma once

#include "ruby/vm.h"

#define HEAP_MAX_PAGE_SIZE (1U << 16)

/* A copy of one page, which lasts for one call. */
struct heap_page_copy {
    uint64_t start; /* of all the memory that the page takes */
    uint64_t end;
    struct heap_page slots; /* a page that is kept for later use has none */
    const uint8_t *bytes;   /* of the slots */
    bool is_1_8;
};

static inline bool heap_slot_is_live(const struct heap_page_copy *page, const uint8_t *slot)
{
    return page->is_1_8 ? ruby18_is_live(*slot) : slot_is_live(*slot);
}

typedef void heap_page_fn(void *context, const struct heap_page_copy *page);

/* For a layout from the target's memory, where anything may have become of it. */
bool heap_layout_accept(const struct heap_layout *given, struct heap_layout *layout);
/* Finds the list of pages by its shape, as the agent does, in a process that need not have one. */
bool heap_layout_find(const struct ruby_vm *vm, struct heap_layout *layout);

/* Pages that are released meanwhile are left out. False if most of the heap could not be read. */
bool heap_pages_visit(const struct process *process, const struct heap_layout *layout,
                      heap_page_fn *visit, void *context);
