#include <string.h>

#include "analysis/counts.h"
#include "analysis/samples.h"
#include "profile/combine.h"
#include "profile/trace_remarks.h"
#include "views/diff/changes.h"
#include "views/report/formats.h"

static struct group without_counts(struct group group)
{
    memset(group.counts, 0, sizeof(group.counts));
    return group;
}

static void forget_uncompared(const struct diff *diff, GArray *groups)
{
    for (guint i = 0; i < groups->len; i++) {
        for (enum report_sort measure = 0; measure < SORT_COUNT; measure++)
            g_array_index(groups, struct group, i).counts[measure] *= diff->compared[measure];
    }
}

static bool is_unchanged(const struct change *change)
{
    return memcmp(change->before.counts, change->after.counts, sizeof(change->after.counts)) == 0;
}

static int compare_changes(const void *left, const void *right, void *sort)
{
    const enum report_sort measures[] = {*(const enum report_sort *)sort, SORT_RETAINED,
                                         SORT_ALLOCATED};
    const struct change *a = left, *b = right;
    for (size_t i = 0; i < G_N_ELEMENTS(measures); i++) {
        int order = COMPARE(ABS(change_in(b, measures[i])), ABS(change_in(a, measures[i])));
        if (order)
            return order;
    }
    return group_compare_names(&a->after, &b->after);
}

/* Both arrays are in the order of group_compare_ids(). */
static GArray *pair_up(const GArray *before, const GArray *after, enum report_sort sort,
                       uint64_t *allocated_in_common)
{
    GArray *changes = g_array_new(FALSE, FALSE, sizeof(struct change));
    const struct group *earlier = (const void *)before->data, *later = (const void *)after->data;
    for (guint i = 0, j = 0; i < before->len || j < after->len;) {
        int order = i == before->len  ? 1
                    : j == after->len ? -1
                                      : group_compare_ids(&earlier[i], &later[j]);
        struct change change = {order <= 0 ? earlier[i] : without_counts(later[j]),
                                order >= 0 ? later[j] : without_counts(earlier[i])};
        i += order <= 0;
        j += order >= 0;
        if (order == 0 && allocated_in_common)
            count_add(allocated_in_common,
                      count_sum(change.before.allocated, change.after.allocated), 1);
        if (!is_unchanged(&change))
            g_array_append_val(changes, change);
    }
    g_array_sort_with_data(changes, compare_changes, &sort);
    return changes;
}

static void compare_rows(struct diff *diff)
{
    const struct profile *before = diff->before.profile, *after = diff->after.profile;
    diff->catalog = catalog_create(before);
    g_autoptr(GArray) rows_before = groups_collect(before, diff->catalog, diff->options.by);
    g_autoptr(GArray) native_before = groups_collect_native(before, diff->catalog, BY_STACK);
    catalog_turn_to(diff->catalog, after);
    g_autoptr(GArray) rows_after = groups_collect(after, diff->catalog, diff->options.by);
    g_autoptr(GArray) native_after = groups_collect_native(after, diff->catalog, BY_STACK);

    forget_uncompared(diff, rows_before);
    forget_uncompared(diff, rows_after);
    diff->changes =
        pair_up(rows_before, rows_after, diff->options.sort, &diff->allocated_in_common);
    if (profile_has_native(before) && profile_has_native(after))
        diff->native_changes =
            pair_up(native_before, native_after, native_measure(diff->options.sort), NULL);
}

static void copy_column(const struct trace_table *from, int index, struct trace_table *to)
{
    const struct trace_column *column = trace_column_at(from, index);
    int copy = trace_table_column(to, column->name, column->unit, column->is_maximum);
    for (guint i = 0; i < from->rows->len; i++) {
        const struct trace_row *row = from->rows->pdata[i];
        trace_row_set(trace_table_row(to, row->label), copy, trace_row_get(row, index));
    }
}

/* Keeps only the tracers and columns that `other` has too, since unmeasured does not mean 0. */
static struct traces *traces_also_in(const struct traces *traces, const struct traces *other)
{
    struct traces *common = traces_create();
    for (guint i = 0; i < traces->tables->len; i++) {
        const struct trace_table *table = traces->tables->pdata[i];
        if (!traces_have_tracer(other, table->tracer) || trace_table_is_remarks(table))
            continue;
        const struct trace_table *twin = traces_find(other, table->tracer, table->name);
        struct trace_table *copy = traces_table(common, table->tracer, table->name);
        for (int column = 0; column < (int)table->columns->len; column++) {
            const char *name = trace_column_at(table, column)->name;
            if (!twin || !twin->rows->len || trace_table_find_column(twin, name) >= 0)
                copy_column(table, column, copy);
        }
    }
    return common;
}

static void compare_traces(struct diff *diff)
{
    SCOPED(traces) before = traces_of_profile(diff->before.profile);
    SCOPED(traces) after = traces_of_profile(diff->after.profile);
    SCOPED(traces) less = traces_also_in(before, after);
    diff->traces = traces_also_in(after, before);
    traces_subtract(diff->traces, less);
    traces_forget_incomplete(diff->traces, before);
    traces_forget_incomplete(diff->traces, after);
}

/* Text leaves out the figures with garbage in them, unless they are asked for or are all it has. */
static void choose_measures(struct diff *diff)
{
    for (enum report_sort measure = 0; measure < SORT_COUNT; measure++) {
        diff->known[measure] = diff->compared[measure] =
            diff->before.totals.known[measure] && diff->after.totals.known[measure];
    }
    enum report_sort sort = diff->options.sort = report_order(&diff->options, diff->known);
    if (diff->options.format == FORMAT_TEXT && !diff->after_gc && diff->known[SORT_SURVIVORS] &&
        sort != SORT_RETAINED && sort != SORT_BYTES)
        diff->compared[SORT_RETAINED] = diff->compared[SORT_BYTES] = false;
}

struct error *diff_create(const struct profile *before, const struct profile *after,
                          const struct report_options *options, struct diff **result)
{
    TRY(error_wrap(report_check(before, options), "the first profile"));
    TRY(error_wrap(report_check(after, options), "the second profile"));

    struct totals a = totals_of_profile(before), b = totals_of_profile(after);
    struct diff *diff = g_new(struct diff, 1);
    *diff = (struct diff){
        .before = {"before", before, a},
        .after = {"after", after, b},
        .options = *options,
        .after_gc = a.after_gc && b.after_gc,
        .sampled = a.sampled || b.sampled,
        .rows_estimated =
            rows_are_estimates(&a, options->by) || rows_are_estimates(&b, options->by),
        .same_recording =
            is_same_recording(before->processes->pdata[0], after->processes->pdata[0]),
    };
    choose_measures(diff);
    compare_rows(diff);
    compare_traces(diff);
    diff->warnings = diff_find_warnings(diff);
    *result = diff;
    return NULL;
}

void diff_destroy(struct diff *diff)
{
    g_ptr_array_unref(diff->warnings);
    traces_destroy(diff->traces);
    g_clear_pointer(&diff->native_changes, g_array_unref);
    g_array_unref(diff->changes);
    catalog_destroy(diff->catalog);
    g_free(diff);
}

static struct group group_of_totals(const struct totals *totals)
{
    struct group group = {0};
    counts_add(group.counts, totals->counts);
    return group;
}

struct change change_of_totals(const struct diff *diff)
{
    return (struct change){group_of_totals(&diff->before.totals),
                           group_of_totals(&diff->after.totals)};
}

struct error *diff_write(const struct diff *diff, FILE *out)
{
    if (diff->options.format != FORMAT_TEXT)
        return diff_write_structured(diff, out);
    diff_write_text(diff, out);
    return NULL;
}

const GPtrArray *diff_warnings(const struct diff *diff)
{
    return diff->warnings;
}
