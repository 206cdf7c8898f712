#include "heap/unrooted.h"

#include "base/numbers.h"

static bool is_callable(const struct heap *heap, uint32_t object)
{
    const char *inner = heap_text(heap, heap_detail(heap, object)->inner);
    return heap_at(heap, object)->type == HEAP_DATA &&
           (g_str_equal(inner, "proc") || g_str_equal(inner, "method"));
}

/* Ruby keeps an object's finalizers in an Array with no class, in some versions after its id. */
static bool looks_like_finalizers(const struct heap *heap, uint32_t index)
{
    const struct heap_object *object = heap_at(heap, index);
    uint32_t count = heap_count_references_so_far(heap, index);
    bool fits = object->type == HEAP_ARRAY && !object->class_object && count &&
                (object->length == count || object->length == count + 1);
    for (uint32_t i = 0; fits && i < count; i++)
        fits = is_callable(heap, heap->references.at[object->first_reference + i]);
    return fits;
}

void unrooted_infer_finalizers(struct heap *heap)
{
    SCOPED_LARGE bool *is_held = large_new(bool, heap->objects.count);
    for (guint i = 0; i < heap->references.count; i++)
        is_held[heap->references.at[i]] = true;
    for (uint32_t i = 1; i < heap->objects.count; i++) {
        if (!is_held[i] && looks_like_finalizers(heap, i))
            heap_add_root(heap, heap_intern(heap, ROOT_INFERRED_FINALIZERS), i);
    }
}

static void count(struct heap_totals *by_class, const struct heap *heap, uint32_t object)
{
    heap_totals_add(&by_class[heap_class_name(heap, object)], heap_totals_of(heap, object));
}

struct unrooted_growth unrooted_find_growth(const struct heap *earlier,
                                            const bool *earlier_unrooted,
                                            const struct routes *later)
{
    const struct heap *heap = later->heap;
    SCOPED_LARGE struct heap_totals *before =
        large_new(struct heap_totals, heap_text_count(earlier));
    SCOPED_LARGE struct heap_totals *after = large_new(struct heap_totals, heap_text_count(heap));
    for (uint32_t i = 1; earlier_unrooted && i < earlier->first_root; i++) {
        if (earlier_unrooted[i])
            count(before, earlier, i);
    }
    for (uint32_t i = 1; i < heap->first_root; i++) {
        if (!later->tiers[i])
            count(after, heap, i);
    }
    struct unrooted_growth most = {0};
    for (uint32_t name = 1; name < heap_text_count(heap); name++) {
        if (!after[name].objects)
            continue;
        struct heap_totals then = before[heap_find_text(earlier, heap_text(heap, name))];
        if (after[name].bytes > then.bytes + most.gained.bytes)
            most = (struct unrooted_growth){
                name, {rise(then.objects, after[name].objects), after[name].bytes - then.bytes}};
    }
    return most;
}
