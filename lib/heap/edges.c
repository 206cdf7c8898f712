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

bool heap_is_stack(const struct heap *heap, uint32_t object)
{
    if (heap_at(heap, object)->type == HEAP_ROOT)
        return g_str_equal(heap_text(heap, heap_detail(heap, object)->name), "machine_context");
    return heap_is_thread(heap, object) || inner_is(heap, object, "fiber") ||
           inner_is(heap, object, "continuation");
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
