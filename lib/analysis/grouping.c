#include "analysis/grouping.h"

#include <string.h>

#include "analysis/entries.h"
#include "analysis/requires.h"

#define NO_CLASS "(no class)"

const char *const grouping_names[] = {
    [BY_SITE] = "site",   [BY_CLASS] = "class",     [BY_FILE] = "file",
    [BY_GEM] = "gem",     [BY_APP] = "app",         [BY_STACK] = "stack",
    [BY_ENTRY] = "entry", [BY_REQUIRE] = "require", NULL,
};

const struct grouping_kind grouping_kinds[] = {
    [BY_SITE] = {"sites", "file", "SITE", .has_lines = true},
    [BY_CLASS] = {"classes", NULL, "CLASS", .has_lines = false},
    [BY_FILE] = {"files", "file", "FILE", .has_lines = false},
    [BY_GEM] = {"gems", "gem", "GEM", .has_lines = false},
    [BY_APP] = {"sites", "file", "APP SITE", .has_lines = true, .needs_stacks = true},
    [BY_STACK] = {"stacks", NULL, "CLASS AND STACK, INNERMOST FIRST", .needs_stacks = true},
    [BY_ENTRY] = {"entries", "entry", "ACTION, JOB OR TASK", .needs_stacks = true},
    [BY_REQUIRE] = {"requires", "file", "LOADED FILE", .needs_stacks = true},
};

bool grouping_needs_stacks(enum report_grouping by)
{
    return grouping_kinds[by].needs_stacks;
}

bool row_lost_its_stack(const struct process_profile *process, const struct profile_row *row)
{
    uint32_t frame = g_array_index(process->nodes, struct profile_node, row->stack).frame;
    uint32_t method = g_array_index(process->frames, struct profile_frame, frame).method;
    return g_str_equal(process_profile_name(process, method), UNATTRIBUTED);
}

int group_compare_names(const void *left, const void *right)
{
    const struct group *a = left, *b = right;
    int order = name_compare(a->place, b->place);
    if (!order)
        order = COMPARE(a->line, b->line);
    if (!order)
        order = name_compare(a->class_name, b->class_name);
    return order ? order : stack_compare(a->stack, b->stack);
}

static int compare_groups(const void *left, const void *right, void *sort)
{
    const struct group *a = left, *b = right;
    int order = counts_compare(a->counts, b->counts, *(const enum report_sort *)sort);
    return order ? order : group_compare_names(a, b);
}

void groups_sort(GArray *groups, enum report_sort sort)
{
    g_array_sort_with_data(groups, compare_groups, &sort);
}

#define ID_OF(thing) ((thing) ? (thing)->id : 0)

int group_compare_sites(const void *left, const void *right)
{
    const struct group *a = left, *b = right;
    int order = COMPARE(ID_OF(a->place), ID_OF(b->place));
    if (!order)
        order = COMPARE(ID_OF(a->class_name), ID_OF(b->class_name));
    return order ? order : COMPARE(a->line, b->line);
}

int group_compare_ids(const void *left, const void *right)
{
    const struct group *a = left, *b = right;
    int order = COMPARE(ID_OF(a->stack), ID_OF(b->stack));
    return order ? order : group_compare_sites(a, b);
}

void groups_merge(GArray *groups)
{
    g_array_sort(groups, group_compare_ids);
    struct group *all = (void *)groups->data;
    guint kept = 0;
    for (guint i = 0; i < groups->len; i++) {
        struct group *last = kept > 0 ? &all[kept - 1] : NULL;
        if (last && group_compare_ids(last, &all[i]) == 0)
            counts_add(last->counts, all[i].counts);
        else if (!counts_are_zero(all[i].counts))
            all[kept++] = all[i];
    }
    g_array_set_size(groups, kept);
}

/* The names under a grouping that needs stacks. */
static struct group group_of_stack(struct catalog *catalog, const struct stack *stack,
                                   const struct name *class_name, enum report_grouping by)
{
    if (by == BY_STACK)
        return (struct group){.class_name = class_name, .stack = stack};
    if (by == BY_ENTRY)
        return (struct group){.place = entry_of_stack(catalog, stack)};
    if (by == BY_REQUIRE)
        return (struct group){.place = file_being_loaded(catalog, stack)};
    const struct frame *frame = stack->app_frame;
    return (struct group){
        .place = frame ? frame->file : catalog_intern(catalog, NO_APP_FRAME),
        .line = frame ? frame->line : 0,
        .class_name = class_name,
    };
}

/* The names under any other grouping. */
static struct group group_of_site(struct catalog *catalog, const struct name *file, int32_t line,
                                  const struct name *class_name, enum report_grouping by)
{
    if (by == BY_SITE)
        return (struct group){.place = file, .line = line, .class_name = class_name};
    if (by == BY_CLASS)
        return (struct group){.class_name = class_name};
    return (struct group){.place = by == BY_GEM ? catalog_gem(catalog, file) : file};
}

static struct group group_of_row(const struct profile *profile, struct catalog *catalog,
                                 guint process, const struct profile_row *row,
                                 enum report_grouping by)
{
    const struct name *class_name = catalog_name(catalog, process, row->class_name);
    if (!grouping_needs_stacks(by))
        return group_of_site(catalog, catalog_file(catalog, process, row->file), row->line,
                             class_name, by);
    struct group group =
        group_of_stack(catalog, catalog_stack(catalog, process, row->stack), class_name, by);
    const struct name *compiled = by == BY_REQUIRE ? file_compiled_in(catalog, process, row) : NULL;
    if (compiled)
        group.place = compiled;
    if (group.place && row_lost_its_stack(profile->processes->pdata[process], row))
        group.place = catalog_intern(catalog, UNATTRIBUTED);
    return group;
}

static struct group group_of_dropped(struct catalog *catalog, const struct process_profile *process,
                                     enum report_grouping by)
{
    const struct name *name = catalog_intern(catalog, UNATTRIBUTED);
    struct group group = {
        .place = by == BY_CLASS ? NULL : name,
        .class_name = by == BY_SITE || by == BY_CLASS ? name : NULL,
    };
    counts_add_dropped(group.counts, process);
    return group;
}

static void append(GArray *groups, struct group names, const struct process_profile *process,
                   const struct profile_row *row, uint32_t weight)
{
    counts_add_row(names.counts, process, row, weight);
    g_array_append_val(groups, names);
}

GArray *groups_collect(const struct profile *profile, struct catalog *catalog,
                       enum report_grouping by)
{
    GArray *groups = g_array_new(FALSE, FALSE, sizeof(struct group));
    bool by_stack = grouping_needs_stacks(by);
    for (guint i = 0; i < profile->processes->len; i++) {
        const struct process_profile *process = profile->processes->pdata[i];
        for (guint j = 0; j < process->rows->len; j++) {
            const struct profile_row *row = &g_array_index(process->rows, struct profile_row, j);
            uint32_t weight = (by_stack ? row_stack_weight : row_site_weight)(process, row);
            if (weight)
                append(groups, group_of_row(profile, catalog, i, row, by), process, row, weight);
        }
        if (!by_stack) {
            struct group dropped = group_of_dropped(catalog, process, by);
            g_array_append_val(groups, dropped);
        }
    }
    groups_merge(groups);
    return groups;
}

GArray *groups_collect_stacks_of(const struct profile *profile, struct catalog *catalog,
                                 enum report_grouping by, const struct group *whole)
{
    GArray *groups = g_array_new(FALSE, FALSE, sizeof(struct group));
    for (guint i = 0; i < profile->processes->len; i++) {
        const struct process_profile *process = profile->processes->pdata[i];
        for (guint j = 0; j < process->rows->len; j++) {
            const struct profile_row *row = &g_array_index(process->rows, struct profile_row, j);
            if (!row->stack)
                continue;
            struct group own = group_of_row(profile, catalog, i, row, by);
            if (group_compare_names(&own, whole) == 0)
                append(groups, group_of_row(profile, catalog, i, row, BY_STACK), process, row,
                       row_stack_weight(process, row));
        }
    }
    groups_merge(groups);
    return groups;
}

/* "Zlib::Deflate" for "Zlib::Deflate#deflate", and for a block in that method. */
static const struct name *class_of_method(struct catalog *catalog, const char *method)
{
    const char *word = strrchr(method, ' ');
    word = word ? word + 1 : method;
    size_t length = strcspn(word, "#.");
    g_autofree char *name = length && word[length] ? g_strndup(word, length) : NULL;
    return catalog_intern(catalog, name ? name : NO_CLASS);
}

struct group group_of_native(struct catalog *catalog, const struct stack *stack,
                             enum report_grouping by)
{
    if (by == BY_STACK)
        return group_of_stack(catalog, stack, NULL, by);
    const struct stack *ruby = stack;
    while (ruby && (ruby->frame->module || ruby->frame->is_cut))
        ruby = ruby->caller;
    const struct name *class_name =
        class_of_method(catalog, ruby ? ruby->frame->method->bytes : "");
    if (grouping_needs_stacks(by))
        return group_of_stack(catalog, stack, class_name, by);
    return group_of_site(catalog, ruby ? ruby->frame->file : catalog_intern(catalog, NO_RUBY_FRAME),
                         ruby ? ruby->frame->line : 0, class_name, by);
}

GArray *groups_collect_native(const struct profile *profile, struct catalog *catalog,
                              enum report_grouping by)
{
    GArray *groups = g_array_new(FALSE, FALSE, sizeof(struct group));
    for (guint i = 0; i < profile->processes->len; i++) {
        const struct process_profile *process = profile->processes->pdata[i];
        for (guint j = 0; j < process->native.rows->len; j++) {
            const struct native_row *row =
                &g_array_index(process->native.rows, struct native_row, j);
            struct group group =
                group_of_native(catalog, catalog_stack(catalog, i, row->stack), by);
            group.allocated = group.allocated_bytes = row->allocated_bytes;
            group.retained = group.retained_bytes = row->retained_bytes;
            g_array_append_val(groups, group);
        }
    }
    groups_merge(groups);
    return groups;
}

void groups_add_largest_native_stacks(GArray *sites, const struct profile *profile,
                                      struct catalog *catalog)
{
    g_autoptr(GTree) by_site = g_tree_new(group_compare_sites);
    for (guint i = 0; i < sites->len; i++)
        g_tree_insert(by_site, &g_array_index(sites, struct group, i),
                      &g_array_index(sites, struct group, i));
    g_autoptr(GArray) stacks = groups_collect_native(profile, catalog, BY_STACK);
    groups_sort(stacks, SORT_RETAINED);
    for (guint i = 0; i < stacks->len; i++) {
        const struct stack *stack = g_array_index(stacks, struct group, i).stack;
        struct group key = group_of_native(catalog, stack, BY_SITE);
        struct group *site = g_tree_lookup(by_site, &key);
        if (site && !site->stack)
            site->stack = stack;
    }
}
