/* All that an object holds, as one list, and the parts that objects play as holders. */
#pragma once

#include "heap/graph.h"
#include "walker/labels.h"

#define LABEL_CLASS UINT32_MAX
/* The kind of root of what looks like finalizers, in a dump that lists none. */
#define ROOT_INFERRED_FINALIZERS "inferred finalizers"

/* The named ones come first. Most of those appear again among the references, with label 0. */
struct edges {
    const struct heap_name *names;
    const uint32_t *references;
    uint32_t name_count;
    uint32_t reference_count;
    uint32_t class_object;
    uint64_t count;
};

static inline struct edges edges_of(const struct heap *heap, uint32_t object)
{
    struct edges edges = {.class_object = heap_at(heap, object)->class_object};
    edges.names = heap_names(heap, object, &edges.name_count);
    edges.references = heap_references(heap, object, &edges.reference_count);
    edges.count = (uint64_t)edges.name_count + edges.reference_count + (edges.class_object != 0);
    return edges;
}

static inline struct heap_name edge_at(const struct edges *edges, uint64_t index)
{
    if (index < edges->name_count)
        return edges->names[index];
    if (index - edges->name_count < edges->reference_count)
        return (struct heap_name){edges->references[index - edges->name_count], 0};
    return (struct heap_name){edges->class_object, LABEL_CLASS};
}

static inline bool label_is_name(uint32_t label)
{
    return label && label != LABEL_CLASS;
}

/* Whether it names what a running method holds. */
bool label_is_local(const struct heap *heap, uint32_t label);

bool heap_is_thread(const struct heap *heap, uint32_t object);
bool heap_is_dead_thread(const struct heap *heap, uint32_t object);
/* A Ractor, to which every Thread refers. */
bool heap_lists_threads(const struct heap *heap, uint32_t object);
bool heap_is_method_entry(const struct heap *heap, uint32_t object);
bool heap_is_iseq(const struct heap *heap, uint32_t object);
/* Classes, methods, instructions and the VM's caches for them. */
bool heap_is_code(const struct heap *heap, uint32_t object);
/* A live Thread, a Fiber or the machine context. Its unnamed references are words on a stack. */
bool heap_is_stack(const struct heap *heap, uint32_t object);
/* A kind of root that the program fills, not the VM: finalizers, at_exit, rb_global_variable(). */
bool heap_is_program_root(const struct heap *heap, uint32_t object);
/* Ruby code never sees it, so it stands for whatever holds it. */
bool heap_is_hidden(const struct heap *heap, uint32_t object);
/* Code, caches and the like: hidden, and not merely where a visible object keeps its values. */
bool heap_is_vm_internal(const struct heap *heap, uint32_t object);
