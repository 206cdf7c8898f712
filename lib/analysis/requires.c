#include "analysis/requires.h"

#include "analysis/boot_frames.h"

/* Code that Bootsnap has compiled is labelled like the main script, whoever loads it. */
static bool is_load(const struct stack *stack, G_GNUC_UNUSED const struct stack *outer)
{
    const char *method = stack->frame->method->bytes;
    if (!stack->caller)
        return is_top_level(method) || g_str_has_prefix(method, "<internal:");
    return g_str_equal(method, "<top (required)>") ||
           (is_top_level(method) && loads_code(stack->caller->frame->method->bytes));
}

static const struct stack *innermost_load(struct catalog *catalog, const struct stack *stack)
{
    return catalog_pick(catalog, stack, PICK_LOAD, is_load);
}

const struct name *file_being_loaded(struct catalog *catalog, const struct stack *stack)
{
    const struct stack *load = innermost_load(catalog, stack);
    return load ? load->frame->file : catalog_intern(catalog, NOT_LOADING);
}

/* The agent gives such objects a site at line 0 of that file, which has no frame yet. */
const struct name *file_compiled_in(struct catalog *catalog, guint process,
                                    const struct profile_row *row)
{
    if (row->line || !row->file)
        return NULL;
    const struct name *file = catalog_name(catalog, process, row->file);
    return file == catalog_stack(catalog, process, row->stack)->frame->file ? NULL : file;
}

struct builder {
    struct catalog *catalog;
    GPtrArray *loads;     /* parents first */
    GHashTable *by_place; /* of those, by parent and file */
    GHashTable *by_stack; /* of those, by the stack that ends with the file's top level */
};

static guint load_hash(const void *key)
{
    const struct load *load = key;
    return pointer_pair_hash(load->parent, load->file);
}

static gboolean load_equal(const void *left, const void *right)
{
    const struct load *a = left, *b = right;
    return a->parent == b->parent && a->file == b->file;
}

static struct load *load_under(struct builder *builder, const struct load *parent,
                               const struct name *file)
{
    struct load key = {.file = file, .parent = parent, .depth = parent ? parent->depth + 1 : 0};
    struct load *load = g_hash_table_lookup(builder->by_place, &key);
    if (load)
        return load;
    bool is_stand_in =
        g_str_equal(file->bytes, NOT_LOADING) || g_str_equal(file->bytes, UNATTRIBUTED);
    key.gem = is_stand_in ? NULL : catalog_gem(builder->catalog, file);
    load = g_memdup2(&key, sizeof(key));
    g_ptr_array_add(builder->loads, load);
    g_hash_table_add(builder->by_place, load);
    return load;
}

/* NULL if the stack is in no file's top level. */
static struct load *load_of_stack(struct builder *builder, const struct stack *stack)
{
    g_autoptr(GPtrArray) unknown = g_ptr_array_new();
    struct load *load = NULL;
    for (stack = innermost_load(builder->catalog, stack);
         stack && !(load = g_hash_table_lookup(builder->by_stack, stack));
         stack = innermost_load(builder->catalog, stack->caller))
        g_ptr_array_add(unknown, (void *)stack);
    for (guint i = unknown->len; i-- > 0;) {
        stack = unknown->pdata[i];
        load = load_under(builder, load, stack->frame->file);
        g_hash_table_insert(builder->by_stack, (void *)stack, load);
    }
    return load;
}

static struct load *load_to_bill(struct builder *builder, const struct stack *stack,
                                 const struct name *compiled)
{
    if (g_str_equal(stack->frame->method->bytes, UNATTRIBUTED))
        return load_under(builder, NULL, stack->frame->method);
    struct load *load = load_of_stack(builder, stack);
    if (compiled)
        return load_under(builder, load, compiled);
    return load ? load : load_under(builder, NULL, catalog_intern(builder->catalog, NOT_LOADING));
}

static void add_process(struct builder *builder, const struct process_profile *process, guint index)
{
    for (guint i = 0; i < process->rows->len; i++) {
        const struct profile_row *row = &g_array_index(process->rows, struct profile_row, i);
        uint32_t weight = row_stack_weight(process, row);
        if (!weight)
            continue;
        struct load *load =
            load_to_bill(builder, catalog_stack(builder->catalog, index, row->stack),
                         file_compiled_in(builder->catalog, index, row));
        counts_add_row(load->own, process, row, weight);
    }
}

static int compare_totals(const void *left, const void *right, void *sort)
{
    const struct load *a = *(struct load *const *)left, *b = *(struct load *const *)right;
    int order = counts_compare(a->total, b->total, *(const enum report_sort *)sort);
    return order ? order : name_compare(a->file, b->file);
}

/* Moves the loads into `tree`, each before its children. A stack can be too deep for recursion. */
static void put_in_order(struct require_tree *tree, GPtrArray *loads)
{
    g_ptr_array_sort_with_data(loads, compare_totals, &tree->sort);
    g_autoptr(GHashTable) children = g_hash_table_new(NULL, NULL); /* GSList, by parent */
    for (guint i = loads->len; i-- > 0;) {
        struct load *load = loads->pdata[i];
        g_hash_table_insert(children, (void *)load->parent,
                            g_slist_prepend(g_hash_table_lookup(children, load->parent), load));
    }
    for (GSList *next = g_hash_table_lookup(children, NULL); next;) {
        struct load *load = next->data;
        g_ptr_array_add(tree->loads, load);
        next = g_slist_concat(g_hash_table_lookup(children, load), g_slist_delete_link(next, next));
    }
}

struct require_tree *require_tree_create(const struct profile *profile, struct catalog *catalog,
                                         enum report_sort sort)
{
    g_autoptr(GPtrArray) loads = g_ptr_array_new();
    g_autoptr(GHashTable) by_place = g_hash_table_new(load_hash, load_equal);
    g_autoptr(GHashTable) by_stack = g_hash_table_new(NULL, NULL);
    struct builder builder = {catalog, loads, by_place, by_stack};
    for (guint i = 0; i < profile->processes->len; i++)
        add_process(&builder, profile->processes->pdata[i], i);

    struct require_tree *tree = g_new(struct require_tree, 1);
    *tree = (struct require_tree){g_ptr_array_new_with_free_func(g_free),
                                  g_array_new(FALSE, FALSE, sizeof(struct group)), sort};
    for (guint i = loads->len; i-- > 0;) {
        struct load *load = loads->pdata[i];
        counts_add(load->total, load->own);
        if (load->parent)
            counts_add(((struct load *)load->parent)->total, load->total);
        struct group gem = {.place = load->gem};
        counts_add(gem.counts, load->own);
        if (gem.place)
            g_array_append_val(tree->gems, gem);
    }
    groups_merge(tree->gems);
    groups_sort(tree->gems, sort);
    put_in_order(tree, loads);
    return tree;
}

void require_tree_destroy(struct require_tree *tree)
{
    g_ptr_array_unref(tree->loads);
    g_array_unref(tree->gems);
    g_free(tree);
}

struct candidate {
    double share;
    guint index;
};

static int compare_indexes(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    return COMPARE(a->index, b->index);
}

/* A parent's share is never less than its child's, and its index is lower. */
static int compare_shares(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    int order = COMPARE(b->share, a->share);
    return order ? order : compare_indexes(a, b);
}

static double share_of(const struct load *load, const uint64_t *whole, enum report_sort measure)
{
    return (double)load->total[measure] / (double)MAX(whole[measure], 1);
}

GPtrArray *require_tree_top(const struct require_tree *tree, guint count)
{
    uint64_t whole[SORT_COUNT] = {0};
    for (guint i = 0; i < tree->loads->len; i++)
        counts_add(whole, ((const struct load *)tree->loads->pdata[i])->own);
    g_autoptr(GArray) candidates = g_array_new(FALSE, FALSE, sizeof(struct candidate));
    for (guint i = 0; i < tree->loads->len; i++) {
        const struct load *load = tree->loads->pdata[i];
        struct candidate candidate = {
            MAX(share_of(load, whole, tree->sort), share_of(load, whole, SORT_ALLOCATED_BYTES)), i};
        g_array_append_val(candidates, candidate);
    }
    g_array_sort(candidates, compare_shares);
    g_array_set_size(candidates, MIN(count, candidates->len));
    g_array_sort(candidates, compare_indexes);
    GPtrArray *top = g_ptr_array_new();
    for (guint i = 0; i < candidates->len; i++)
        g_ptr_array_add(top,
                        tree->loads->pdata[g_array_index(candidates, struct candidate, i).index]);
    return top;
}
