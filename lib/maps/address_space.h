/* A process's address space, sorted by what each part is for. Reading it stops no thread. */
#pragma once

#include "maps/malloc_usage.h"
#include "ruby/heap_pages.h"

struct ruby_heap_usage {
    bool known;
    struct heap_layout layout;
    uint64_t pages;
    uint64_t live_slots;
    uint64_t free_slots;
    uint64_t live_bytes;
    uint64_t free_bytes; /* with the pages that have no slots yet */
};

struct address_space {
    struct process *process; /* not owned */
    bool sizes_only;         /* what is in use within Ruby's heap and malloc was not read */
    struct ruby_vm *vm;
    GArray *maps;
    GArray *areas;   /* struct area */
    GArray *modules; /* struct opened_module */
    GArray *regions; /* struct region */
    struct memory_sizes total;
    struct memory_sizes by_kind[REGION_KINDS];
    struct ruby_heap_usage heap;
    uint64_t transient_heap; /* resident bytes, which are part of KIND_OTHER */
    struct malloc_usage malloc;
    struct malloc_arena malloc_total;
    GPtrArray *warnings; /* char *: what could not be sorted */
};

MUST_CHECK struct error *address_space_read(struct process *process, struct address_space **space);
/* Quicker: only its regions, `total` and `by_kind` can be relied on. */
MUST_CHECK struct error *address_space_read_sizes(struct process *process,
                                                  struct address_space **space);
void address_space_destroy(struct address_space *space);
DEFINE_SCOPED(address_space)

const struct region *address_space_region(const struct address_space *space, uint64_t address);

/* Resident bytes that hold no block or no object. */
uint64_t malloc_unused_bytes(const struct address_space *space);
uint64_t ruby_heap_unused_bytes(const struct address_space *space);
/* The same if they are enough to explain the size of the process, and else 0. */
uint64_t malloc_fragmentation(const struct address_space *space);
uint64_t ruby_heap_fragmentation(const struct address_space *space);
