/* A diff as YAML or JSON. A report's keys hold the changes, with both sides' figures beside. */
#include "views/diff/changes.h"
#include "views/report/formats/structured_parts.h"
#include "views/report/traces_report.h"

/* The figures that a row has keys for, and which of them are not null. */
struct measures {
    const enum report_sort *listed;
    size_t count;
    const bool *known;
};

static void emit_side_counts(struct emitter *emitter, const char *key, const struct group *group,
                             const struct measures *measures)
{
    emit_row_begin(emitter, key);
    for (size_t i = 0; i < measures->count; i++)
        emit_measure(emitter, measures->listed[i], group->counts, measures->known);
    emit_map_end(emitter);
}

static void emit_change(struct emitter *emitter, const struct change *change,
                        const struct measures *measures)
{
    for (size_t i = 0; i < measures->count; i++) {
        enum report_sort measure = measures->listed[i];
        if (measures->known[measure])
            emit_int(emitter, measure_kinds[measure].key, change_in(change, measure));
        else
            emit_null(emitter, measure_kinds[measure].key);
    }
    emit_side_counts(emitter, "before", &change->before, measures);
    emit_side_counts(emitter, "after", &change->after, measures);
}

static void emit_rows(struct emitter *emitter, const struct diff *diff, const char *key,
                      const GArray *changes, const struct measures *measures)
{
    emit_list_begin(emitter, key);
    for (guint i = 0; i < rows_to_show(&diff->options, changes->len); i++) {
        const struct change *change = &g_array_index(changes, struct change, i);
        const struct stack *stack = change->after.stack;
        (stack ? emit_map_begin : emit_row_begin)(emitter, NULL);
        emit_group_names(emitter, &change->after, diff->options.by);
        emit_change(emitter, change, measures);
        if (stack)
            emit_frames(emitter, stack);
        emit_map_end(emitter);
    }
    emit_list_end(emitter);
}

static void emit_side(struct emitter *emitter, const struct side *side)
{
    emit_map_begin(emitter, side->name);
    emit_summary(emitter, side->profile);
    emit_map_end(emitter);
}

struct error *diff_write_structured(const struct diff *diff, FILE *out)
{
    static const enum report_sort of_native[] = {SORT_ALLOCATED_BYTES, SORT_BYTES};
    static const bool native_known[SORT_COUNT] = {
        [SORT_ALLOCATED_BYTES] = true, [SORT_BYTES] = true};
    enum report_sort all[SORT_COUNT];
    for (enum report_sort measure = 0; measure < SORT_COUNT; measure++)
        all[measure] = measure;
    const struct measures native = {of_native, G_N_ELEMENTS(of_native), native_known};
    const struct measures objects = {all, SORT_COUNT, diff->known};
    struct change totals = change_of_totals(diff);

    struct emitter *emitter = emitter_create(diff->options.format, out);
    emit_map_begin(emitter, NULL);
    emit_preamble(emitter, diff->rows_estimated, diff->warnings);
    emit_side(emitter, &diff->before);
    emit_side(emitter, &diff->after);
    emit_map_begin(emitter, "objects");
    emit_change(emitter, &totals, &objects);
    emit_map_end(emitter);
    emit_rows(emitter, diff, grouping_kinds[diff->options.by].list_key, diff->changes, &objects);
    if (diff->native_changes)
        emit_rows(emitter, diff, "native", diff->native_changes, &native);
    emit_traces(emitter, diff->traces, diff->options.top);
    emit_map_end(emitter);
    return emitter_finish(emitter);
}
