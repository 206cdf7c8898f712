#include "analysis/grouping.h"

#include "analysis/counts.h"

const char *const grouping_names[] = {
    [BY_SITE] = "site",
    [BY_CLASS] = "class",
    [BY_FILE] = "file",
    [BY_GEM] = "gem",
    [BY_APP] = "app",
    [BY_STACK] = "stack",
    NULL,
};

bool grouping_needs_stacks(enum report_grouping by)
{
    return by == BY_APP || by == BY_STACK;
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

static int compare_allocated(const void *left, const void *right)
{
    const struct group *a = left, *b = right;
    int order = COMPARE(b->allocated, a->allocated);
    if (!order)
        order = COMPARE(b->retained, a->retained);
    return order ? order : group_compare_names(a, b);
}

static int compare_retained(const void *left, const void *right)
{
    const struct group *a = left, *b = right;
    int order = COMPARE(b->retained, a->retained);
    return order ? order : compare_allocated(a, b);
}

static int compare_bytes(const void *left, const void *right)
{
    const struct group *a = left, *b = right;
    int order = COMPARE(b->retained_bytes, a->retained_bytes);
    return order ? order : compare_retained(a, b);
}

void groups_sort(GArray *groups, enum report_sort sort)
{
    static const GCompareFunc orders[] = {[SORT_ALLOCATED] = compare_allocated,
                                          [SORT_RETAINED] = compare_retained,
                                          [SORT_BYTES] = compare_bytes};
    g_array_sort(groups, orders[sort]);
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
        if (last && group_compare_ids(last, &all[i]) == 0) {
            last->allocated = count_sum(last->allocated, all[i].allocated);
            last->retained = count_sum(last->retained, all[i].retained);
            last->retained_bytes = count_sum(last->retained_bytes, all[i].retained_bytes);
        } else if (all[i].allocated > 0 || all[i].retained > 0 || all[i].retained_bytes > 0) {
            all[kept++] = all[i];
        }
    }
    g_array_set_size(groups, kept);
}

static struct group group_of_row(struct catalog *catalog, guint process,
                                 const struct profile_row *row, enum report_grouping by)
{
    const struct name *file = catalog_file(catalog, process, row->file);
    const struct name *class_name = catalog_name(catalog, process, row->class_name);
    switch (by) {
    case BY_SITE:
        break;
    case BY_CLASS:
        return (struct group){.class_name = class_name};
    case BY_FILE:
        return (struct group){.place = file};
    case BY_GEM:
        return (struct group){.place = catalog_gem(catalog, file)};
    case BY_APP: {
        const struct frame *frame = catalog_stack(catalog, process, row->stack)->app_frame;
        return (struct group){
            .place = frame ? frame->file : catalog_intern(catalog, NO_APP_FRAME),
            .line = frame ? frame->line : 0,
            .class_name = class_name,
        };
    }
    case BY_STACK:
        return (struct group){.class_name = class_name,
                              .stack = catalog_stack(catalog, process, row->stack)};
    }
    return (struct group){.place = file, .line = row->line, .class_name = class_name};
}

static struct group group_of_any_row(const struct profile *profile, struct catalog *catalog,
                                     guint process, const struct profile_row *row,
                                     enum report_grouping by)
{
    struct group group = group_of_row(catalog, process, row, by);
    if (by == BY_APP && row_lost_its_stack(profile->processes->pdata[process], row))
        group.place = catalog_intern(catalog, UNATTRIBUTED);
    return group;
}

static struct group group_of_dropped(struct catalog *catalog, enum report_grouping by)
{
    const struct name *name = catalog_intern(catalog, UNATTRIBUTED);
    return (struct group){
        .place = by == BY_CLASS ? NULL : name,
        .class_name = by == BY_SITE || by == BY_CLASS ? name : NULL,
    };
}

struct profile_row row_of_dropped(const struct process_profile *process)
{
    return (struct profile_row){.allocated = process->dropped,
                                .retained = process->dropped_retained,
                                .retained_bytes = process->dropped_retained_bytes};
}

static void append(GArray *groups, struct group names, const struct process_profile *process,
                   const struct profile_row *row, uint32_t weight)
{
    struct group counts = group_counts_of_row(process, *row, weight);
    names.allocated = counts.allocated;
    names.retained = counts.retained;
    names.retained_bytes = counts.retained_bytes;
    g_array_append_val(groups, names);
}

GArray *groups_collect(const struct profile *profile, struct catalog *catalog,
                       enum report_grouping by)
{
    GArray *groups = g_array_new(FALSE, FALSE, sizeof(struct group));
    bool stacks_only = grouping_needs_stacks(by);
    for (guint i = 0; i < profile->processes->len; i++) {
        const struct process_profile *process = profile->processes->pdata[i];
        uint32_t weight = stacks_only ? process->stacks : process->sample;
        for (guint j = 0; j < process->rows->len; j++) {
            const struct profile_row *row = &g_array_index(process->rows, struct profile_row, j);
            if (stacks_only && !row->stack)
                continue;
            append(groups, group_of_any_row(profile, catalog, i, row, by), process, row, weight);
        }
        struct profile_row dropped = row_of_dropped(process);
        if (!stacks_only)
            append(groups, group_of_dropped(catalog, by), process, &dropped, weight);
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
            struct group own = group_of_any_row(profile, catalog, i, row, by);
            if (group_compare_names(&own, whole) == 0)
                append(groups, group_of_row(catalog, i, row, BY_STACK), process, row,
                       process->stacks);
        }
    }
    groups_merge(groups);
    return groups;
}

GArray *groups_collect_native(const struct profile *profile, struct catalog *catalog)
{
    GArray *groups = g_array_new(FALSE, FALSE, sizeof(struct group));
    for (guint i = 0; i < profile->processes->len; i++) {
        const struct process_profile *process = profile->processes->pdata[i];
        for (guint j = 0; j < process->native.rows->len; j++) {
            const struct native_row *row =
                &g_array_index(process->native.rows, struct native_row, j);
            struct group group = {.stack = catalog_stack(catalog, i, row->stack),
                                  .allocated = row->allocated_bytes,
                                  .retained = row->retained_bytes,
                                  .retained_bytes = row->retained_bytes};
            g_array_append_val(groups, group);
        }
    }
    groups_merge(groups);
    return groups;
}
