/* All that is known about one address. What does not apply to it is NULL or 0. */
#pragma once

#include "maps/thread_stack.h"
#include "profile/profile.h"

struct address_facts {
    uint64_t address;
    const struct region *region;

    struct opened_module *module;
    const char *section;
    const char *plt_symbol; /* what the stub there leads to */
    GArray *places;         /* one struct source_place, unless it is a stub */

    struct thread_stack *stack;
    char *stack_failure;

    uint64_t slot;
    uint32_t slot_size;
    bool slot_is_live;
    char *class_name;

    /* A profile with one row, of the object in the slot; or with one native row, of the block. */
    struct profile *origin;
    uint64_t block;
    uint64_t block_size;
    bool recording;
    bool recording_native;
};

/* Fails if nothing is mapped there. */
MUST_CHECK struct error *address_describe(struct address_space *space, uint64_t address,
                                          struct address_facts **facts);
void address_facts_destroy(struct address_facts *facts);
DEFINE_SCOPED(address_facts)
