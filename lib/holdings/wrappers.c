#include "holdings/wrappers.h"

#include "abi/vm.h"

static bool is_unsized_wrapper(const struct heap *heap, uint32_t object)
{
    /* Ruby's own, which own next to nothing. */
    static const char *const known[] = {"Encoding", "ARGF.class", "ThreadGroup",   "Object",
                                        "Proc",     "Method",     "UnboundMethod", "Binding",
                                        "Time",     "Monitor",    "Ractor",        NULL};
    const struct heap_object *at = heap_at(heap, object);
    if (at->type != HEAP_DATA || at->bytes > USUAL_SLOT_SIZE || heap_is_hidden(heap, object))
        return false;
    const char *name = heap_text(heap, heap_class_name(heap, object));
    return !g_strv_contains(known, name) && !g_str_has_prefix(name, "Thread::") &&
           !g_str_has_prefix(name, "RubyVM");
}

static int compare_wrappers(const void *left, const void *right)
{
    const struct wrappers *a = left;
    const struct wrappers *b = right;
    return (a->objects < b->objects) - (a->objects > b->objects);
}

GArray *wrappers_find(const struct holder_tree *tree)
{
    const struct heap *heap = tree->heap;
    GArray *list = g_array_new(FALSE, FALSE, sizeof(struct wrappers));
    g_autoptr(GHashTable) places = g_hash_table_new(NULL, NULL);
    for (uint32_t object = 1; object < heap->first_root; object++) {
        if (!is_unsized_wrapper(heap, object) || !tree->row_of[object])
            continue;
        struct wrappers found = {heap_class_name(heap, object),
                                 tree->rows->pdata[tree->row_of[object]], 0};
        void *key =
            GSIZE_TO_POINTER((gsize)found.class_name * tree->rows->len + found.holder->number);
        guint place = GPOINTER_TO_UINT(g_hash_table_lookup(places, key));
        if (!place) {
            place = g_array_append_val(list, found)->len;
            g_hash_table_insert(places, key, GUINT_TO_POINTER(place));
        }
        g_array_index(list, struct wrappers, place - 1).objects++;
    }
    g_array_sort(list, compare_wrappers);
    return list;
}
