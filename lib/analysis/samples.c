#include "analysis/samples.h"

#include "analysis/counts.h"

static uint64_t *count_of(struct group *group, enum report_sort measure)
{
    if (measure == SORT_ALLOCATED)
        return &group->allocated;
    return measure == SORT_RETAINED ? &group->retained : &group->retained_bytes;
}

/*
 * Shares the site's count among its rows that have a stack, in proportion. Returns the count
 * instead if all those rows are 0. The running total is rounded, so that the shares add up exactly.
 */
static uint64_t share_out(struct group *rows, guint count, enum report_sort measure,
                          uint32_t weight)
{
    uint64_t whole = 0, taken = 0;
    for (guint i = 0; i < count; i++) {
        count_add(&whole, *count_of(&rows[i], measure), weight);
        if (rows[i].stack)
            taken = count_sum(taken, *count_of(&rows[i], measure));
    }
    uint64_t passed = 0, given = 0;
    for (guint i = 0; i < count; i++) {
        uint64_t *share = count_of(&rows[i], measure);
        if (rows[i].stack)
            passed = count_sum(passed, *share);
        uint64_t due = taken ? (uint64_t)((unsigned __int128)whole * passed / taken) : 0;
        *share = due - given;
        given = due;
    }
    return whole - given;
}

static GArray *rows_by_site(const struct process_profile *process, guint index,
                            struct catalog *catalog)
{
    GArray *rows = g_array_sized_new(FALSE, FALSE, sizeof(struct group), process->rows->len);
    for (guint i = 0; i < process->rows->len; i++) {
        const struct profile_row *row = &g_array_index(process->rows, struct profile_row, i);
        struct group group = group_counts_of_row(process, *row, 1);
        group.place = catalog_file(catalog, index, row->file);
        group.line = row->line;
        group.class_name = catalog_name(catalog, index, row->class_name);
        group.stack = catalog_stack(catalog, index, row->stack);
        g_array_append_val(rows, group);
    }
    g_array_sort(rows, group_compare_sites);
    return rows;
}

static void add_site(GArray *samples, struct group *rows, guint count, uint32_t weight,
                     const struct stack *no_stack)
{
    struct group rest = rows[0];
    rest.stack = no_stack;
    for (enum report_sort measure = SORT_ALLOCATED; measure <= SORT_BYTES; measure++)
        *count_of(&rest, measure) = share_out(rows, count, measure, weight);
    g_array_append_vals(samples, rows, count);
    g_array_append_val(samples, rest);
}

static void add_process(GArray *samples, const struct process_profile *process, guint index,
                        struct catalog *catalog, const struct stack *no_stack)
{
    g_autoptr(GArray) sorted = rows_by_site(process, index, catalog);
    struct group *rows = (void *)sorted->data;
    for (guint first = 0, end = 0; first < sorted->len; first = end) {
        while (end < sorted->len && group_compare_sites(&rows[first], &rows[end]) == 0)
            end++;
        add_site(samples, &rows[first], end - first, process->sample, no_stack);
    }

    struct group dropped = group_counts_of_row(process, row_of_dropped(process), 1);
    dropped.place = dropped.class_name = catalog_intern(catalog, UNATTRIBUTED);
    add_site(samples, &dropped, 1, process->sample, NULL);
}

GArray *samples_collect(const struct profile *profile, struct catalog *catalog)
{
    const struct stack *no_stack = NULL;
    for (guint i = 0; i < profile->processes->len && !no_stack; i++) {
        if (((const struct process_profile *)profile->processes->pdata[i])->stacks)
            no_stack = catalog_stand_in(catalog, NO_STACK_TAKEN);
    }
    GArray *samples = g_array_new(FALSE, FALSE, sizeof(struct group));
    for (guint i = 0; i < profile->processes->len; i++)
        add_process(samples, profile->processes->pdata[i], i, catalog, no_stack);
    groups_merge(samples);
    return samples;
}

bool profile_has_native(const struct profile *profile)
{
    for (guint i = 0; i < profile->processes->len; i++) {
        if (((const struct process_profile *)profile->processes->pdata[i])->native.interval)
            return true;
    }
    return false;
}
