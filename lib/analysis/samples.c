#include "analysis/samples.h"

/* The figures are raw until they are shared out. */
struct weighted {
    struct group group; /* first, for group_compare_sites() */
    uint32_t site_weight;
    uint32_t stack_weight;
};

/*
 * Shares the site's count among its rows that have a stack, in proportion. Returns the count
 * instead if all those rows are 0. The running total is rounded, so that the shares add up exactly.
 */
static uint64_t share_out(struct weighted *rows, guint count, enum report_sort measure)
{
    uint64_t whole = 0, taken = 0;
    for (guint i = 0; i < count; i++) {
        count_add(&whole, rows[i].group.counts[measure], rows[i].site_weight);
        count_add(&taken, rows[i].group.counts[measure], rows[i].stack_weight);
    }
    uint64_t passed = 0, given = 0;
    for (guint i = 0; i < count; i++) {
        uint64_t *share = &rows[i].group.counts[measure];
        count_add(&passed, *share, rows[i].stack_weight);
        uint64_t due = taken ? (uint64_t)((unsigned __int128)whole * passed / taken) : 0;
        *share = due - given;
        given = due;
    }
    return whole - given;
}

/* A row that is exact and has a stack needs no sharing, and goes straight to `samples`. */
static GArray *rows_by_site(GArray *samples, const struct process_profile *process, guint index,
                            struct catalog *catalog)
{
    GArray *rows = g_array_sized_new(FALSE, FALSE, sizeof(struct weighted), process->rows->len);
    for (guint i = 0; i < process->rows->len; i++) {
        const struct profile_row *row = &g_array_index(process->rows, struct profile_row, i);
        struct weighted one = {{.place = catalog_file(catalog, index, row->file),
                                .line = row->line,
                                .class_name = catalog_name(catalog, index, row->class_name),
                                .stack = catalog_stack(catalog, index, row->stack)},
                               row_site_weight(process, row),
                               row_stack_weight(process, row)};
        counts_add_row(one.group.counts, process, row, 1);
        if (row->stack && row->weighting == WEIGHTING_EXACT)
            g_array_append_val(samples, one.group);
        else
            g_array_append_val(rows, one);
    }
    g_array_sort(rows, group_compare_sites);
    return rows;
}

static void add_site(GArray *samples, struct weighted *rows, guint count,
                     const struct stack *no_stack)
{
    struct group rest = rows[0].group;
    rest.stack = no_stack;
    for (enum report_sort measure = 0; measure < SORT_COUNT; measure++)
        rest.counts[measure] = share_out(rows, count, measure);
    for (guint i = 0; i < count; i++)
        g_array_append_val(samples, rows[i].group);
    g_array_append_val(samples, rest);
}

static void add_process(GArray *samples, const struct process_profile *process, guint index,
                        struct catalog *catalog, const struct stack *no_stack)
{
    g_autoptr(GArray) sorted = rows_by_site(samples, process, index, catalog);
    struct weighted *rows = (void *)sorted->data;
    for (guint first = 0, end = 0; first < sorted->len; first = end) {
        while (end < sorted->len && group_compare_sites(&rows[first], &rows[end]) == 0)
            end++;
        add_site(samples, &rows[first], end - first, no_stack);
    }

    const struct name *unattributed = catalog_intern(catalog, UNATTRIBUTED);
    struct group dropped = {.place = unattributed, .class_name = unattributed};
    counts_add_dropped(dropped.counts, process);
    g_array_append_val(samples, dropped);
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
