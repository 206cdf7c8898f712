/* The `tracers` key of the YAML and JSON reports. */
#include <string.h>

#include "profile/trace_remarks.h"
#include "render/document.h"
#include "views/report/traces_report.h"

#define RESPONSE_PREFIX "responses."

static void emit_figures(struct emitter *emitter, const struct trace_table *table,
                         const struct trace_row *row)
{
    bool has_responses = false, is_partial = false;
    for (int i = 0; i < (int)table->columns->len; i++) {
        const struct trace_column *column = trace_column_at(table, i);
        g_autofree char *time_key = g_strconcat(column->name, "_ms", NULL);
        enum trace_certainty certainty = trace_certainty_of(table, row, i);
        is_partial |= certainty == FIGURE_PARTIAL;
        if (g_str_has_prefix(column->name, RESPONSE_PREFIX))
            has_responses = true;
        else if (certainty == FIGURE_UNKNOWN)
            emit_null(emitter, column->unit == TRACE_NANOSECONDS ? time_key : column->name);
        else if (column->unit == TRACE_NANOSECONDS)
            emit_decimal(emitter, time_key, (double)trace_row_get(row, i) / 1e6, 3);
        else if (trace_column_applies(table, row, column->name))
            emit_int(emitter, column->name, trace_row_get(row, i));
    }
    if (is_partial)
        emit_bool(emitter, "partial", true);
    if (!has_responses)
        return;
    emit_row_begin(emitter, "responses");
    for (int i = 0; i < (int)table->columns->len; i++) {
        const char *name = trace_column_at(table, i)->name;
        if (g_str_has_prefix(name, RESPONSE_PREFIX) && trace_row_get(row, i))
            emit_int(emitter, name + strlen(RESPONSE_PREFIX), trace_row_get(row, i));
    }
    emit_map_end(emitter);
}

/* Into a list if the table has a `label_key`, else into a map. */
static void emit_rows(struct emitter *emitter, const struct trace_table *table, size_t top)
{
    const char *label_key = table->kind->label_key;
    g_autoptr(GPtrArray) rows = trace_table_sorted(table, trace_table_main_column(table));
    for (guint i = 0; i < rows->len && (!label_key || !top || i < top); i++) {
        const struct trace_row *row = rows->pdata[i];
        emit_row_begin(emitter, label_key ? NULL : row->label);
        if (table->kind->rows_are_sites)
            emit_place(emitter, row->file, row->line);
        else if (label_key)
            emit_string(emitter, label_key, row->label);
        emit_figures(emitter, table, row);
        emit_map_end(emitter);
    }
}

static void emit_table(struct emitter *emitter, const char *key, const struct trace_table *table,
                       size_t top)
{
    if (trace_table_is_unknown(table)) {
        emit_null(emitter, key);
        return;
    }
    bool is_list = table->kind->label_key != NULL;
    (is_list ? emit_list_begin : emit_map_begin)(emitter, key);
    emit_rows(emitter, table, top);
    (is_list ? emit_list_end : emit_map_end)(emitter);
}

static void emit_tracer(struct emitter *emitter, const struct traces *traces,
                        const struct trace_table *main, size_t top)
{
    if (main->kind->label_key || trace_table_is_unknown(main)) {
        emit_table(emitter, main->tracer, main, top);
        return;
    }
    emit_map_begin(emitter, main->tracer);
    if (trace_table_totals(main))
        emit_figures(emitter, main, trace_table_totals(main));
    else
        emit_rows(emitter, main, top);
    const char *time = main->kind->nullable_time;
    if (time && trace_table_find_column(main, time) < 0) {
        g_autofree char *key = g_strconcat(time, "_ms", NULL);
        emit_null(emitter, key);
    }
    for (guint i = 0; i < traces->tables->len; i++) {
        const struct trace_table *table = traces->tables->pdata[i];
        if (table != main && g_str_equal(table->tracer, main->tracer) &&
            !trace_table_is_remarks(table))
            emit_table(emitter, table->name, table, top);
    }
    g_autoptr(GPtrArray) notes = tracer_notes(traces, main);
    if (notes->len && trace_table_totals(main))
        emit_strings(emitter, TRACE_NOTES, notes);
    emit_map_end(emitter);
}

/* A tracer that is a list, or a map of its rows, has no place for notes. */
static void emit_other_notes(struct emitter *emitter, const struct traces *traces)
{
    bool has_begun = false;
    for (guint i = 0; i < traces->tables->len; i++) {
        const struct trace_table *table = traces->tables->pdata[i];
        if (!trace_table_is_main(table) || trace_table_totals(table))
            continue;
        g_autoptr(GPtrArray) notes = tracer_notes(traces, table);
        if (!notes->len)
            continue;
        if (!has_begun)
            emit_map_begin(emitter, "tracer_notes");
        has_begun = true;
        emit_strings(emitter, table->tracer, notes);
    }
    if (has_begun)
        emit_map_end(emitter);
}

void emit_traces(struct emitter *emitter, const struct traces *traces, size_t top)
{
    if (!traces->tables->len)
        return;
    emit_map_begin(emitter, "tracers");
    for (guint i = 0; i < traces->tables->len; i++) {
        const struct trace_table *table = traces->tables->pdata[i];
        if (trace_table_is_main(table))
            emit_tracer(emitter, traces, table, top);
    }
    emit_map_end(emitter);
    emit_other_notes(emitter, traces);
}
