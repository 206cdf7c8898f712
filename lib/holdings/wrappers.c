#include "holdings/wrappers.h"

#include "base/numbers.h"

/* An object that Ruby gives more bytes has told its size. These are for its slot and variables. */
#define MAX_UNSIZED_BYTES 256

static bool is_unsized_wrapper(const struct heap *heap, uint32_t object)
{
    /* The structs of Ruby and its standard library, which are small or tell their size. */
    static const char *const known[] = {
        "proc",       "method",      "binding",    "time",      "encoding",   "mutex", "monitor",
        "queue",      "sized_queue", "condvar",    "thgroup",   "ractor",     "ARGF",  "ENV",
        "set",        "enumerator",  "weakmap",    "backtrace", "frame_info", "strio", "Date",
        "BigDecimal", "fiber",       "tracepoint", NULL};
    const struct heap_object *at = heap_at(heap, object);
    return at->type == HEAP_DATA && at->bytes <= MAX_UNSIZED_BYTES &&
           !g_strv_contains(known, heap_text(heap, heap_detail(heap, object)->inner)) &&
           !heap_is_hidden(heap, object);
}

static int compare_wrappers(const void *left, const void *right)
{
    const struct wrappers *a = left;
    const struct wrappers *b = right;
    return COMPARE(b->objects, a->objects);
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
