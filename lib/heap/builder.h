/*
 * Builds a heap from objects that refer to each other by address, in any order. References to
 * addresses at which no object turns up are left out.
 */
#pragma once

#include "heap/graph.h"

typedef LARGE_LIST(struct builder_link) link_list;

struct heap_builder {
    struct heap *heap; /* for texts, details, sites and contents */

    /* Private. */
    LARGE_LIST(uint64_t) classes;
    LARGE_LIST(uint64_t) references;
    link_list names;
    link_list roots;
    link_list superclasses;
};

struct heap_builder *heap_builder_create(void);
void heap_builder_destroy(struct heap_builder *builder);
DEFINE_SCOPED(heap_builder)

/* Returns its index. The next three functions are about the object that was added last. */
uint32_t builder_add_object(struct heap_builder *builder, const struct heap_object *object,
                            uint64_t class_address);
void builder_add_reference(struct heap_builder *builder, uint64_t address);
void builder_add_name(struct heap_builder *builder, uint32_t label, uint64_t address);
/* The object must have a detail of its own. */
void builder_set_superclass(struct heap_builder *builder, uint64_t address);
void builder_add_global(struct heap_builder *builder, uint32_t label, uint64_t address);
void builder_add_root(struct heap_builder *builder, uint32_t kind, uint64_t address);

struct build_faults {
    uint32_t repeated; /* the first object that has an earlier one's address, or 0 */
    uint64_t dangling; /* references that were left out, but for those that any dump has */
};

/* Resolves the addresses and hands over the heap, which is not sealed yet. */
struct heap *builder_finish(struct heap_builder *builder, struct build_faults *faults);
