/*
 * The pages of Ruby's heap (struct heap_page in gc.c). The GC's types are private and change with
 * most releases, so the agent and the host find them by their shape, with no symbols or offsets.
 */
#pragma once

#include "abi/vm.h"
#include "freestanding/memory_reader.h"

#define HEAP_MIN_PAGE_SIZE (1U << 14)
#define HEAP_MAX_PAGE_SIZE (1U << 16)
#define HEAP_PAGE_HEADER_SIZE 160
#define HEAP_MAX_PAGES (1U << 24)

/* The start of a page's header, which lies apart from its body. */
struct heap_page_header {
    uint64_t address;
    uint64_t words[HEAP_PAGE_HEADER_SIZE / sizeof(uint64_t)];
};

struct heap_page {
    uint64_t start; /* of the first slot */
    uint32_t slot_size;
    uint32_t slot_count;
};

/*
 * Searches the object space for the array of pages, and works out where a header keeps its slots.
 * `object` is a live object, or 0. A shorter array can have the same shape, so the one that holds
 * the object's page is taken, or without an object the longest.
 */
bool heap_layout_search(const struct memory_reader *memory, uint64_t object_space,
                        struct slot_sizes slots, VALUE object, struct heap_layout *layout);
/* Whether the functions below can use a layout that was read from the target. */
bool heap_layout_is_valid(const struct heap_layout *layout);

/* The address of the array of pointers to headers. Both it and `count` are 0 if there is none. */
uint64_t heap_page_array(const struct memory_reader *memory, const struct heap_layout *layout,
                         uint64_t *count);
bool heap_page_read_header(const struct memory_reader *memory, uint64_t address,
                           struct heap_page_header *header);
/* False if the words are no header. A page that is not in use has no slots. */
bool heap_page_decode(const struct heap_layout *layout, const uint64_t *words,
                      struct heap_page *page);
/* Finds the body without a layout, and so also for a page that has no slots. 0 if there is none. */
uint64_t heap_page_body(const struct memory_reader *memory, const struct heap_page_header *header);
