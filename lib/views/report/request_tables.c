/*
 * The request table has too many columns for a terminal, and two orders that matter. So people get
 * two tables: memory, which ranks by bytes, and time.
 */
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
static const struct shown_column of_time[] = {{"calls", "calls"}, {"time", "time"}, {0}};
static const struct shown_column after_mean[] = {
    {"max_time", "longest"}, {"queries", "queries"}, {"gc_time", "gc_time"}, {0}};

static void copy_columns(struct trace_table *to, const struct trace_table *from,
                         const struct shown_column *columns)
{
    for (; columns->saved; columns++) {
        int source = trace_table_find_column(from, columns->saved);
        if (source < 0)
            continue;
        enum trace_unit unit = g_array_index(from->columns, struct trace_column, source).unit;
        int column = trace_table_column(to, columns->shown, unit, false);
        for (guint i = 0; i < from->rows->len; i++) {
            const struct trace_row *row = from->rows->pdata[i];
            trace_row_set(trace_table_row(to, row->label), column, trace_row_get(row, source));
        }
    }
}

static void add_mean(struct trace_table *table)
{
    int calls = trace_table_find_column(table, "calls");
    int time = trace_table_find_column(table, "time");
    int mean = trace_table_column(table, "mean", TRACE_NANOSECONDS, false);
    for (guint i = 0; i < table->rows->len; i++) {
        struct trace_row *row = table->rows->pdata[i];
        trace_row_set(row, mean, trace_row_get(row, time) / MAX(trace_row_get(row, calls), 1));
    }
}

struct traces *traces_for_people(const struct traces *traces, bool are_differences)
{
    struct traces *shown = traces_create();
    const struct trace_table *requests = traces_find(traces, "requests", "");
    for (guint i = 0; i < traces->tables->len; i++) {
        const struct trace_table *table = traces->tables->pdata[i];
        if (table != requests) {
            traces_add_table(shown, table);
            continue;
        }
        copy_columns(traces_table(shown, table->tracer, ""), table, of_memory);
        struct trace_table *times = traces_table(shown, table->tracer, "time");
        copy_columns(times, table, of_time);
        if (!are_differences)
            add_mean(times);
        copy_columns(times, table, after_mean);
    }
    return shown;
}
