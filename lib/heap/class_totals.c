#include "heap/class_totals.h"

#define RECENT_CLASSES 8

struct class_totals {
    GHashTable *by_name;
    struct class_total *recent[RECENT_CLASSES]; /* saves a look-up for nearly every object */
};

struct class_totals *class_totals_create(void)
{
    struct class_totals *classes = g_new0(struct class_totals, 1);
    classes->by_name = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    return classes;
}

void class_totals_destroy(struct class_totals *classes)
{
    g_hash_table_unref(classes->by_name);
    g_free(classes);
}

void class_totals_add(struct class_totals *classes, uint32_t name, struct heap_totals more)
{
    struct class_total **total = &classes->recent[name % RECENT_CLASSES];
    if (!*total || (*total)->name != name)
        *total = g_hash_table_lookup(classes->by_name, GUINT_TO_POINTER(name));
    if (!*total) {
        *total = g_new0(struct class_total, 1);
        (*total)->name = name;
        g_hash_table_insert(classes->by_name, GUINT_TO_POINTER(name), *total);
    }
    heap_totals_add(&(*total)->totals, more);
}

static int compare_totals(const void *left, const void *right)
{
    const struct class_total *a = left;
    const struct class_total *b = right;
    if (a->totals.bytes != b->totals.bytes)
        return a->totals.bytes > b->totals.bytes ? -1 : 1;
    return a->name < b->name ? -1 : 1;
}

GArray *class_totals_list(const struct class_totals *classes)
{
    GArray *list = g_array_new(FALSE, FALSE, sizeof(struct class_total));
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, classes->by_name);
    for (void *total; g_hash_table_iter_next(&iterator, NULL, &total);)
        g_array_append_vals(list, total, 1);
    g_array_sort(list, compare_totals);
    return list;
}
