#include "analyses.h"

#include "../support.h"
#include "heap/changes.h"
#include "heap/dump.h"
#include "heap/why.h"
#include "holdings/holdings.h"

static void ask_why(const struct heap *heap, uint32_t object)
{
    SCOPED(why) of_address = NULL;
    SCOPED(why) of_class = NULL;
    if (succeeded(why_of_address(heap, heap_at(heap, object)->address, &of_address)))
        require(of_address->retained.objects >= 1);
    if (succeeded(why_of_name(heap, heap_text(heap, heap_class_name(heap, object)), object % 2,
                              &of_class)))
        require(of_class->retained.objects >= of_class->own.objects);
}

static void check_row(const struct tree_row *row)
{
    uint64_t below = row->left_out_bytes;
    for (guint i = 0; i < row->children->len; i++) {
        const struct tree_row *child = row->children->pdata[i];
        below += child->retained.bytes;
        check_row(child);
    }
    require(below <= row->retained.bytes);
}

static void find_holders(const struct heap *heap)
{
    SCOPED(routes) routes = routes_create(heap, NULL);
    SCOPED(dominators) dominators = dominators_create(routes);
    SCOPED(holder_tree) tree = holder_tree_create(dominators, 4);
    require(tree->root->retained.bytes == dominators->retained[heap->root]);
    check_row(tree->root);
    g_array_unref(waste_find(tree));
    g_array_unref(wrappers_find(tree));
    const struct tree_row *last = tree->rows->pdata[tree->rows->len - 1];
    SCOPED(why) why = NULL;
    if (last->name && succeeded(why_of_name(heap, last->name, false, &why)))
        require(why->retained.objects >= why->own.objects);
}

void analyse(const struct heap *earlier, const struct heap *later)
{
    SCOPED(changes) changes = changes_between(earlier, later);
    SCOPED(leaks) leaks = changes_find_leaks(changes);
    require(leaks->in_flight.objects <= leaks->after.objects);
    changes_confirm(changes, earlier, true);
    leaks_destroy(changes_find_leaks(changes));
    for (uint32_t object = 1; object < later->first_root; object += 1 + later->first_root / 4)
        ask_why(later, object);
    find_holders(later);

    FILE *out = fopen("/dev/null", "we");
    require(dump_write(later, &(struct dump_options){0}, out) == later->first_root - 1);
    require(fclose(out) == 0);
}
