#include "holdings/tree.h"

#include "holdings/groups.h"

#define MAX_DEPTH 32
#define MAX_SHARED_WITH 3
/* Only so many references to one object are named, since it can have millions of like ones. */
#define MAX_REFERRERS_NAMED 64

struct growing_tree {
    struct holder_tree *tree;
    struct grouping grouping;
    size_t max_children;
};

static struct tree_row *row_at(const struct holder_tree *tree, uint32_t number)
{
    return tree->rows->pdata[number];
}

static void row_destroy(void *item)
{
    struct tree_row *row = item;
    if (!row)
        return;
    g_free(row->name);
    g_array_unref(row->classes);
    g_ptr_array_unref(row->children);
    g_ptr_array_unref(row->shared_with);
    g_free(row);
}

static struct tree_row *add_row(struct growing_tree *growing, struct tree_row *parent,
                                const struct holder_group *group)
{
    struct tree_row *row = g_new0(struct tree_row, 1);
    row->number = growing->tree->rows->len;
    row->parent = parent;
    row->largest = group->path ? group->largest : 0;
    row->count = group->count;
    row->children = g_ptr_array_new();
    row->shared_with = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(growing->tree->rows, row);
    if (parent) {
        g_autofree char *path = path_text(growing->grouping.paths, group->path);
        row->name = g_strconcat(group->path ? path : HOLDER_OF_CODE,
                                group->is_constants ? SUFFIX_OF_CONSTANTS : "", NULL);
        g_ptr_array_add(parent->children, row);
    }
    return row;
}

static void add_children(struct growing_tree *growing, struct tree_row *row,
                         const struct holder_group *members, int depth)
{
    struct grouping *grouping = &growing->grouping;
    SCOPED_LARGE group_list groups = groups_below(grouping, row, members);
    for (uint32_t i = 0; i < groups.count; i++) {
        const struct holder_group *group = &groups.at[i];
        const struct tree_row *home =
            i < growing->max_children ? add_row(growing, row, group) : row;
        row->left_out += home == row;
        row->left_out_bytes += home == row ? group->bytes : 0;
        for (uint32_t object = group->first; object; object = grouping->next[object])
            grouping->row_of[object] = home->number;
    }
    for (uint32_t i = 0; i < row->children->len && depth < MAX_DEPTH; i++) {
        if (!groups.at[i].is_opened && groups.at[i].bytes >= grouping->min_bytes)
            add_children(growing, row->children->pdata[i], &groups.at[i], depth + 1);
    }
}

/* Gives every object its row, and every row its totals. */
static void add_up(struct holder_tree *tree, const struct dominators *dominators)
{
    const struct heap *heap = tree->heap;
    const struct routes *routes = dominators->routes;
    g_autofree struct class_totals **classes = g_new0(struct class_totals *, tree->rows->len);
    for (guint i = 1; i < tree->rows->len; i++)
        classes[i] = class_totals_create();
    for (uint32_t i = 1; i < routes->count; i++) {
        uint32_t object = routes->order[i];
        if (!tree->row_of[object])
            tree->row_of[object] = tree->row_of[dominators->parent[object]];
        if (object < heap->first_root)
            class_totals_add(classes[tree->row_of[object]], heap_class_name(heap, object),
                             heap_totals_of(heap, object));
    }
    for (guint i = tree->rows->len; i-- > 1;) {
        struct tree_row *row = row_at(tree, i);
        row->classes = class_totals_list(classes[i]);
        class_totals_destroy(classes[i]);
        for (guint k = 0; k < row->classes->len; k++) {
            const struct class_total *total = &g_array_index(row->classes, struct class_total, k);
            heap_totals_add(&row->retained, total->totals);
            if (row->parent)
                class_totals_add(classes[row->parent->number], total->name, total->totals);
        }
    }
}

static bool is_within(const struct tree_row *row, const struct tree_row *ancestor)
{
    while (row && row != ancestor)
        row = row->parent;
    return row != NULL;
}

/* Whether the edge is the route to its target, or repeats without a label one that has a name. */
static bool is_known_edge(const struct routes *routes, uint32_t from, struct heap_name edge)
{
    struct route route = routes->to[edge.target];
    if (label_is_name(edge.label))
        return route.parent == from && route.label == edge.label;
    uint32_t count;
    const struct heap_name *names = heap_names(routes->heap, from, &count);
    while (count && names[count - 1].target != edge.target)
        count--;
    return count || route.parent == from;
}

static void note_referrer(const struct growing_tree *growing, uint32_t from, struct heap_name edge)
{
    const struct holder_tree *tree = growing->tree;
    struct tree_row *row = row_at(tree, tree->row_of[edge.target]);
    if (row->shared_with->len == MAX_SHARED_WITH ||
        is_known_edge(growing->grouping.dominators->routes, from, edge))
        return;
    struct paths *paths = growing->grouping.paths;
    g_autofree char *name = path_text(paths, path_along(paths, from, edge));
    if (!g_str_equal(name, row->name) &&
        !g_ptr_array_find_with_equal_func(row->shared_with, name, g_str_equal, NULL))
        g_ptr_array_add(row->shared_with, g_steal_pointer(&name));
}

static void find_sharers(const struct growing_tree *growing)
{
    const struct holder_tree *tree = growing->tree;
    const struct heap *heap = tree->heap;
    const struct routes *routes = growing->grouping.dominators->routes;
    SCOPED_LARGE uint8_t *wanted = large_new(uint8_t, heap_size(heap));
    for (guint i = 1; i < tree->rows->len; i++) {
        uint32_t object = row_at(tree, i)->largest;
        if (object && routes->tiers[object] != TIER_INTERNAL)
            wanted[object] = MAX_REFERRERS_NAMED;
    }
    for (uint32_t from = 1; from < heap_size(heap); from++) {
        struct edges edges = edges_of(heap, from);
        for (uint64_t i = 0; i < edges.count && routes->tiers[from]; i++) {
            struct heap_name edge = edge_at(&edges, i);
            if (!wanted[edge.target] || !reference_counts(routes, from, edge) ||
                is_within(row_at(tree, tree->row_of[from]),
                          row_at(tree, tree->row_of[edge.target])))
                continue;
            wanted[edge.target]--;
            note_referrer(growing, from, edge);
        }
    }
}

struct holder_tree *holder_tree_create(const struct dominators *dominators, size_t max_children)
{
    const struct heap *heap = dominators->routes->heap;
    struct holder_tree *tree = g_new0(struct holder_tree, 1);
    tree->heap = heap;
    tree->row_of = large_new(uint32_t, heap_size(heap));
    tree->rows = g_ptr_array_new_with_free_func(row_destroy);
    g_ptr_array_add(tree->rows, NULL);

    struct growing_tree growing = {.tree = tree, .max_children = max_children};
    grouping_init(&growing.grouping, dominators, tree->row_of);
    struct holder_group root = {.first = heap->root};
    tree->root = add_row(&growing, NULL, &root);
    tree->row_of[heap->root] = tree->root->number;
    add_children(&growing, tree->root, &root, 1);
    add_up(tree, dominators);
    find_sharers(&growing);
    grouping_deinit(&growing.grouping);
    return tree;
}

void holder_tree_destroy(struct holder_tree *tree)
{
    g_ptr_array_unref(tree->rows);
    large_free(tree->row_of);
    g_free(tree);
}
