#include "profile/trace_remarks.h"

static bool is_incomplete(const struct trace_table *table, const char *label)
{
    return table->incomplete && g_tree_lookup(table->incomplete->row_index, label);
}

bool tracer_is_incomplete(const struct trace_table *table)
{
    return is_incomplete(table, TRACE_WHOLE_TRACER);
}

static bool column_is_incomplete(const struct trace_table *table, int column)
{
    return is_incomplete(table, trace_column_at(table, column)->name) ||
           (trace_table_totals(table) && tracer_is_incomplete(table));
}

enum trace_certainty trace_certainty_of(const struct trace_table *table,
                                        const struct trace_row *row, int column)
{
    if (!column_is_incomplete(table, column))
        return FIGURE_EXACT;
    return trace_row_get(row, column) ? FIGURE_PARTIAL : FIGURE_UNKNOWN;
}

bool trace_table_is_unknown(const struct trace_table *table)
{
    return !table->rows->len && tracer_is_incomplete(table);
}

static void forget_incomplete(struct trace_table *table)
{
    if (!trace_table_totals(table) && tracer_is_incomplete(table))
        trace_table_clear(table);
    for (int column = 0; column < (int)table->columns->len; column++) {
        for (guint i = 0; i < table->rows->len && column_is_incomplete(table, column); i++)
            trace_row_set(table->rows->pdata[i], column, 0);
    }
}

void traces_forget_incomplete(struct traces *difference, const struct traces *side)
{
    for (guint i = 0; i < side->tables->len; i++) {
        const struct trace_table *table = side->tables->pdata[i];
        if (table->kind->role == ROLE_INCOMPLETE && traces_have_tracer(difference, table->tracer))
            traces_add_table(difference, table);
    }
    for (guint i = 0; i < difference->tables->len; i++) {
        if (!trace_table_is_remarks(difference->tables->pdata[i]))
            forget_incomplete(difference->tables->pdata[i]);
    }
}

bool tracer_counted_nothing(const struct traces *traces, const struct trace_table *main)
{
    for (guint i = 0; i < traces->tables->len; i++) {
        const struct trace_table *table = traces->tables->pdata[i];
        if (table->kind->role == ROLE_ACTIVITY && g_str_equal(table->tracer, main->tracer))
            return table->rows->len == 0;
    }
    return main->rows->len == 0;
}

static void add_labels(GPtrArray *labels, const struct trace_table *table)
{
    for (guint i = 0; table && i < table->rows->len; i++)
        g_ptr_array_add(labels, ((struct trace_row *)table->rows->pdata[i])->label);
}

GPtrArray *tracer_notes(const struct traces *traces, const struct trace_table *main)
{
    GPtrArray *notes = g_ptr_array_new();
    add_labels(notes, traces_find(traces, main->tracer, TRACE_NOTES));
    if (!notes->len && !tracer_is_incomplete(main) && tracer_counted_nothing(traces, main))
        add_labels(notes, traces_find(traces, main->tracer, TRACE_IF_IDLE));
    return notes;
}
