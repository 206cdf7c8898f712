/*
 * The tracers' tables as people see them. Times get a mean. The request table has too many columns
 * for a terminal, and two orders that matter, so it becomes two: memory and time.
 */
#include "profile/trace_remarks.h"
#include "views/report/traces_report.h"

struct shown_column {
    const char *saved;
    const char *shown;
};

static const struct shown_column of_memory[] = {{"calls", "calls"},
                                                {"allocated", "objects"},
                                                {"allocated_bytes", "bytes"},
                                                {"max_allocated_bytes", "largest"},
                                                {"rss_growth_bytes", "rss_growth"},
                                                {0}};
static const struct shown_column of_time[] = {{"calls", "calls"},      {"time", "time"},
                                              {"max_time", "longest"}, {"queries", "queries"},
                                              {"gc_time", "gc_time"},  {0}};

static void add_mean(struct trace_table *table, int time)
{
    int calls = trace_table_find_column(table, "calls");
    calls = calls < 0 ? trace_table_find_column(table, "queries") : calls;
    if (calls < 0)
        return;
    int mean = trace_table_column(table, TRACE_MEAN, TRACE_NANOSECONDS, false);
    for (guint i = 0; i < table->rows->len; i++) {
        struct trace_row *row = table->rows->pdata[i];
        trace_row_set(row, mean, trace_row_get(row, time) / MAX(trace_row_get(row, calls), 1));
    }
}

static void copy_column(struct trace_table *to, const struct trace_table *from,
                        struct shown_column names, bool with_mean)
{
    int source = trace_table_find_column(from, names.saved);
    if (source < 0)
        return;
    enum trace_unit unit = trace_column_at(from, source)->unit;
    int column = trace_table_column(to, names.shown, unit, false);
    for (guint i = 0; i < from->rows->len; i++) {
        const struct trace_row *row = from->rows->pdata[i];
        trace_row_set(trace_table_row(to, row->label), column, trace_row_get(row, source));
    }
    if (with_mean && g_str_equal(names.saved, "time"))
        add_mean(to, column);
}

static void copy_columns(struct trace_table *to, const struct trace_table *from,
                         const struct shown_column *columns, bool with_mean)
{
    for (; columns->saved; columns++)
        copy_column(to, from, *columns, with_mean);
}

static void copy_all_columns(struct trace_table *to, const struct trace_table *from, bool with_mean)
{
    for (guint i = 0; i < from->columns->len; i++) {
        const char *name = trace_column_at(from, i)->name;
        const char *shown = g_str_equal(name, "max_time") ? "longest" : name;
        copy_column(to, from, (struct shown_column){name, shown}, with_mean);
    }
}

struct traces *traces_for_people(const struct traces *traces, bool are_differences)
{
    struct traces *shown = traces_create();
    const struct trace_table *requests = traces_find(traces, "requests", "");
    for (guint i = 0; i < traces->tables->len; i++) {
        const struct trace_table *table = traces->tables->pdata[i];
        struct trace_table *copy = traces_table(shown, table->tracer, table->name);
        if (table == requests) {
            copy_columns(copy, table, of_memory, false);
            copy_columns(traces_table(shown, table->tracer, "time"), table, of_time,
                         !are_differences);
        } else if (table->columns->len) {
            /* Partial totals are shown as lower bounds, which their mean would not be. */
            bool is_partial = trace_table_totals(table) && tracer_is_incomplete(table);
            copy_all_columns(copy, table, !are_differences && !is_partial);
        } else {
            traces_add_table(shown, table);
        }
    }
    return shown;
}
