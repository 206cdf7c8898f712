/* The `tracers` key of the YAML and JSON reports. */
#include <string.h>

#include "profile/trace_remarks.h"
#include "views/report/traces_report.h"

#define RESPONSE_PREFIX "responses."

const char *trace_table_subject(const struct trace_table *table)
{
    if (g_str_equal(table->name, "statements"))
        return "sql";
    if (g_str_equal(table->name, "sites") || g_str_equal(table->name, "files"))
        return "file";
    if (!*table->name)
        return g_str_equal(table->tracer, "requests") ? "endpoint" : NULL;
    return g_str_equal(table->name, "types") ? NULL : "name";
}

const struct trace_row *trace_table_totals(const struct trace_table *table)
{
    const struct trace_row *row = table->rows->len == 1 ? table->rows->pdata[0] : NULL;
    return row && !*row->label && !*table->name ? row : NULL;
}

bool trace_column_applies(const struct trace_table *table, const struct trace_row *row,
                          const char *column)
{
    if (*table->name || trace_row_get(row, trace_table_find_column(table, "requested")))
        return true;
    if (g_str_equal(column, "actual"))
        return g_str_equal(table->tracer, "malloc") ||
               trace_row_get(row, trace_table_find_column(table, column));
    return !g_str_equal(column, "requested");
}

static void emit_figures(struct emitter *emitter, const struct trace_table *table,
                         const struct trace_row *row)
{
    bool has_responses = false;
    for (int i = 0; i < (int)table->columns->len; i++) {
        const struct trace_column *column = &g_array_index(table->columns, struct trace_column, i);
        g_autofree char *time_key = g_strconcat(column->name, "_ms", NULL);
        if (g_str_has_prefix(column->name, RESPONSE_PREFIX))
            has_responses = true;
        else if (column->unit == TRACE_NANOSECONDS)
            emit_decimal(emitter, time_key, (double)trace_row_get(row, i) / 1e6, 3);
        else if (trace_column_applies(table, row, column->name))
            emit_int(emitter, column->name, trace_row_get(row, i));
    }
    if (!has_responses)
        return;
    emit_row_begin(emitter, "responses");
    for (int i = 0; i < (int)table->columns->len; i++) {
        const char *name = g_array_index(table->columns, struct trace_column, i).name;
        if (g_str_has_prefix(name, RESPONSE_PREFIX) && trace_row_get(row, i))
            emit_int(emitter, name + strlen(RESPONSE_PREFIX), trace_row_get(row, i));
    }
    emit_map_end(emitter);
}

static void emit_site(struct emitter *emitter, const char *label)
{
    const char *colon = strrchr(label, ':');
    gint64 line = 0;
    bool has_line =
        colon && g_ascii_string_to_signed(colon + 1, 10, INT32_MIN, INT32_MAX, &line, NULL);
    g_autofree char *file = g_strndup(label, has_line ? (size_t)(colon - label) : strlen(label));
    emit_string(emitter, "file", file);
    emit_int(emitter, "line", line);
}

/* Into a list if the table has a subject, else into a map. */
static void emit_rows(struct emitter *emitter, const struct trace_table *table, size_t top)
{
    const char *subject = trace_table_subject(table);
    g_autoptr(GPtrArray) rows = trace_table_sorted(table, trace_table_main_column(table));
    for (guint i = 0; i < rows->len && (!subject || !top || i < top); i++) {
        const struct trace_row *row = rows->pdata[i];
        emit_row_begin(emitter, subject ? NULL : row->label);
        if (g_str_equal(table->name, "sites"))
            emit_site(emitter, row->label);
        else if (subject)
            emit_string(emitter, subject, row->label);
        emit_figures(emitter, table, row);
        emit_map_end(emitter);
    }
}

static void emit_table(struct emitter *emitter, const char *key, const struct trace_table *table,
                       size_t top)
{
    bool is_list = trace_table_subject(table) != NULL;
    (is_list ? emit_list_begin : emit_map_begin)(emitter, key);
    emit_rows(emitter, table, top);
    (is_list ? emit_list_end : emit_map_end)(emitter);
}

static void emit_notes(struct emitter *emitter, const struct trace_table *notes)
{
    emit_list_begin(emitter, TRACE_NOTES);
    for (guint i = 0; i < notes->rows->len; i++)
        emit_string(emitter, NULL, ((const struct trace_row *)notes->rows->pdata[i])->label);
    emit_list_end(emitter);
}

static void emit_tracer(struct emitter *emitter, const struct traces *traces,
                        const struct trace_table *main, size_t top)
{
    if (trace_table_subject(main)) {
        emit_table(emitter, main->tracer, main, top);
        return;
    }
    emit_map_begin(emitter, main->tracer);
    if (trace_table_totals(main))
        emit_figures(emitter, main, trace_table_totals(main));
    else
        emit_rows(emitter, main, top);
    if (g_str_equal(main->tracer, "gc") && trace_table_find_column(main, "time") < 0)
        emit_null(emitter, "time_ms");
    for (guint i = 0; i < traces->tables->len; i++) {
        const struct trace_table *table = traces->tables->pdata[i];
        if (table == main || !g_str_equal(table->tracer, main->tracer))
            continue;
        if (g_str_equal(table->name, TRACE_NOTES))
            emit_notes(emitter, table);
        else if (!trace_table_is_remarks(table))
            emit_table(emitter, table->name, table, top);
    }
    emit_map_end(emitter);
}

void emit_traces(struct emitter *emitter, const struct traces *traces, size_t top)
{
    if (!traces->tables->len)
        return;
    emit_map_begin(emitter, "tracers");
    for (guint i = 0; i < traces->tables->len; i++) {
        const struct trace_table *table = traces->tables->pdata[i];
        if (!*table->name)
            emit_tracer(emitter, traces, table, top);
    }
    emit_map_end(emitter);
}
