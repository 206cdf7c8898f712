#include "heap/edges.h"

static bool inner_is(const struct heap *heap, uint32_t object, const char *name)
{
    const struct heap_object *at = heap_at(heap, object);
    return (at->type == HEAP_DATA || at->type == HEAP_IMEMO) &&
           g_str_equal(heap_text(heap, heap_detail(heap, object)->inner), name);
}

bool heap_is_thread(const struct heap *heap, uint32_t object)
{
    return inner_is(heap, object, "VM/thread") || inner_is(heap, object, "thread");
}

/* A Thread has a name only to say that it is dead. */
bool heap_is_dead_thread(const struct heap *heap, uint32_t object)
{
    return heap_detail(heap, object)->name && heap_is_thread(heap, object);
}

bool heap_lists_threads(const struct heap *heap, uint32_t object)
{
    return inner_is(heap, object, "ractor");
}

bool heap_is_method_entry(const struct heap *heap, uint32_t object)
{
    return inner_is(heap, object, "ment");
}

bool heap_is_iseq(const struct heap *heap, uint32_t object)
{
    return inner_is(heap, object, "iseq");
}

bool heap_is_code(const struct heap *heap, uint32_t object)
{
    static const char *const data[] = {"env", "fields", "svar", "tmpbuf", "memo", NULL};
    const struct heap_object *at = heap_at(heap, object);
    if (at->type == HEAP_IMEMO)
        return !g_strv_contains(data, heap_text(heap, heap_detail(heap, object)->inner));
    return heap_is_module(at) || at->type == HEAP_ICLASS || at->type == HEAP_NODE ||
           heap_is_iseq(heap, object);
}

bool label_is_local(const struct heap *heap, uint32_t label)
{
    return label && label < heap_text_count(heap) &&
           (g_str_has_prefix(heap_text(heap, label), LOCAL_PREFIX) ||
            g_str_has_prefix(heap_text(heap, label), RECURSION_PREFIX));
}

bool heap_is_stack(const struct heap *heap, uint32_t object)
{
    if (heap_at(heap, object)->type == HEAP_ROOT)
        return g_str_equal(heap_text(heap, heap_detail(heap, object)->name), "machine_context");
    if (heap_is_thread(heap, object))
        return !heap_is_dead_thread(heap, object);
    return inner_is(heap, object, "fiber") || inner_is(heap, object, "continuation");
}

bool heap_is_program_root(const struct heap *heap, uint32_t object)
{
    static const char *const kinds[] = {"finalizers", ROOT_INFERRED_FINALIZERS, "end_proc",
                                        "global_list", NULL};
    return heap_at(heap, object)->type == HEAP_ROOT &&
           g_strv_contains(kinds, heap_text(heap, heap_detail(heap, object)->name));
}

bool heap_is_hidden(const struct heap *heap, uint32_t object)
{
    const struct heap_object *at = heap_at(heap, object);
    return !at->class_object || at->type >= HEAP_IMEMO || inner_is(heap, object, "VM/env") ||
           inner_is(heap, object, "VM") || heap_detail(heap, object)->singleton;
}

bool heap_is_vm_internal(const struct heap *heap, uint32_t object)
{
    if (heap_at(heap, object)->type < HEAP_IMEMO || inner_is(heap, object, "env"))
        return false;
    /* With names, whatever these hold is also held directly. */
    return heap->has_names || !inner_is(heap, object, "fields");
}
