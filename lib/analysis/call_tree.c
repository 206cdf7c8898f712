#include "analysis/call_tree.h"

#include "analysis/places.h"

struct branch {
    struct call call;
    struct branch *caller;
    struct branch *first_callee;
    struct branch *next;
};

struct builder {
    struct catalog *catalog;
    struct branch root;
    struct branch *branches;
    guint branch_count;
    GHashTable *by_caller_and_title;
    struct branch **by_stack;
    GTree *site_titles;
};

static guint branch_hash(const void *key)
{
    const struct branch *branch = key;
    return pointer_pair_hash(branch->call.title, branch->caller);
}

static gboolean branch_equal(const void *left, const void *right)
{
    const struct branch *a = left, *b = right;
    return a->call.title == b->call.title && a->caller == b->caller;
}

static struct branch *find_callee(struct builder *builder, struct branch *caller,
                                  const struct name *title, const struct name *file)
{
    struct branch *spare = &builder->branches[builder->branch_count];
    guint depth = caller == &builder->root ? 0 : caller->call.depth + 1;
    *spare =
        (struct branch){.call = {.title = title, .file = file, .depth = depth}, .caller = caller};
    struct branch *known = g_hash_table_lookup(builder->by_caller_and_title, spare);
    if (known)
        return known;
    g_hash_table_add(builder->by_caller_and_title, spare);
    builder->branch_count++;
    return spare;
}

static struct branch *branch_of_stack(struct builder *builder, const struct stack *stack,
                                      GPtrArray *pending)
{
    for (; stack && !builder->by_stack[stack->id]; stack = stack->caller)
        g_ptr_array_add(pending, (void *)stack);
    struct branch *branch = stack ? builder->by_stack[stack->id] : &builder->root;
    while (pending->len > 0) {
        stack = g_ptr_array_steal_index_fast(pending, pending->len - 1);
        branch = find_callee(builder, branch, catalog_frame_title(builder->catalog, stack->frame),
                             stack->frame->file);
        builder->by_stack[stack->id] = branch;
    }
    return branch;
}

static const struct name *title_of_site(struct builder *builder, const struct group *site)
{
    const struct name *title = g_tree_lookup(builder->site_titles, site);
    if (!title) {
        g_autofree char *text = text_of_site(site);
        title = catalog_intern(builder->catalog, text);
        g_tree_insert(builder->site_titles, (void *)site, (void *)title);
    }
    return title;
}

static void add_samples(struct builder *builder, const GArray *samples)
{
    g_autoptr(GPtrArray) pending = g_ptr_array_new();
    for (guint i = 0; i < samples->len; i++) {
        const struct group *sample = &g_array_index(samples, struct group, i);
        struct branch *branch = branch_of_stack(builder, sample->stack, pending);
        if (sample->class_name)
            branch = find_callee(builder, branch, title_of_site(builder, sample), sample->place);
        counts_add(branch->call.own, sample->counts);
    }
}

/* A caller comes before its callees, so one backward pass adds up the totals. */
static void add_up(struct builder *builder)
{
    for (guint i = builder->branch_count; i-- > 0;) {
        struct call *call = &builder->branches[i].call;
        counts_add(call->total, call->own);
        counts_add(builder->branches[i].caller->call.total, call->total);
    }
}

static int compare_siblings_backwards(const void *left, const void *right)
{
    const struct branch *a = *(struct branch *const *)left, *b = *(struct branch *const *)right;
    if (a->caller != b->caller)
        return COMPARE((uintptr_t)a->caller, (uintptr_t)b->caller);
    return name_compare(b->call.title, a->call.title);
}

static void link_callees(struct builder *builder)
{
    g_autoptr(GPtrArray) sorted = g_ptr_array_sized_new(builder->branch_count);
    for (guint i = 0; i < builder->branch_count; i++)
        g_ptr_array_add(sorted, &builder->branches[i]);
    g_ptr_array_sort(sorted, compare_siblings_backwards);
    for (guint i = 0; i < sorted->len; i++) {
        struct branch *branch = sorted->pdata[i];
        branch->next = branch->caller->first_callee;
        branch->caller->first_callee = branch;
    }
}

static const struct branch *following(const struct branch *branch)
{
    if (branch->first_callee)
        return branch->first_callee;
    while (branch && !branch->next)
        branch = branch->caller;
    return branch ? branch->next : NULL;
}

GArray *call_tree_build(const GArray *samples, struct catalog *catalog)
{
    guint stack_limit = catalog_stack_limit(catalog);
    struct builder builder = {
        .catalog = catalog,
        .branches = g_new(struct branch, (size_t)stack_limit + samples->len),
        .by_caller_and_title = g_hash_table_new(branch_hash, branch_equal),
        .by_stack = g_new0(struct branch *, stack_limit),
        .site_titles = g_tree_new(group_compare_sites),
    };
    add_samples(&builder, samples);
    add_up(&builder);
    link_callees(&builder);

    GArray *calls = g_array_sized_new(FALSE, FALSE, sizeof(struct call), builder.branch_count);
    for (const struct branch *branch = &builder.root; (branch = following(branch));)
        g_array_append_val(calls, branch->call);
    g_tree_unref(builder.site_titles);
    g_free(builder.by_stack);
    g_hash_table_unref(builder.by_caller_and_title);
    g_free(builder.branches);
    return calls;
}
