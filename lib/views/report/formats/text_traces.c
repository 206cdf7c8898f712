/* The tracers' tables in the text report. */
#include <string.h>

#include "analysis/gem.h"
#include "base/clock.h"
#include "base/escape.h"
#include "profile/trace_remarks.h"
#include "render/document.h"
#include "render/figures.h"
#include "render/grid.h"
#include "views/report/traces_report.h"

#define DEFAULT_ROWS 10
#define TOTALS_PER_LINE 5

static char *heading_of(const char *name)
{
    const char *dot = strrchr(name, '.');
    g_autofree char *words = g_strdelimit(g_strdup(dot ? dot + 1 : name), "_", ' ');
    if (g_str_has_suffix(words, " bytes"))
        *strrchr(words, ' ') = '\0';
    return g_ascii_strup(words, -1);
}

/* Calls take microseconds, which figure_duration() does not show. */
static struct figure figure_time(uint64_t nanoseconds)
{
    struct figure figure = figure_duration(nanoseconds);
    if (nanoseconds < SECONDS(1))
        g_snprintf(figure.text, sizeof(figure.text), "%.*f ms",
                   nanoseconds && nanoseconds < MILLISECONDS(1) ? 3 : 1, (double)nanoseconds / 1e6);
    return figure;
}

static void add_figure(struct grid *grid, const struct trace_table *table,
                       const struct trace_row *row, int column, bool with_sign)
{
    enum trace_certainty certainty = trace_certainty_of(table, row, column);
    enum trace_unit unit = trace_column_at(table, column)->unit;
    int64_t value = trace_row_get(row, column);
    uint64_t size = (uint64_t)ABS(value);
    struct figure figure = unit == TRACE_NANOSECONDS ? figure_time(size)
                           : unit == TRACE_BYTES     ? figure_bytes(size)
                                                     : figure_count(size);
    if (with_sign || value < 0)
        figure = figure_signed(value, figure, false);
    if (certainty == FIGURE_UNKNOWN ||
        !trace_column_applies(table, row, trace_column_at(table, column)->name))
        figure = figure_unknown();
    g_autofree char *text = g_strconcat(certainty == FIGURE_PARTIAL ? ">=" : "", figure.text, NULL);
    grid_add(grid, text);
}

static void add_heading(struct grid *grid, const char *name)
{
    g_autofree char *heading = heading_of(name);
    grid_add_name(grid, STYLE_HEADING, heading);
}

static void write_totals(const struct trace_table *table, const struct trace_row *row,
                         bool with_signs, FILE *out)
{
    for (int first = 0; first < (int)table->columns->len; first += TOTALS_PER_LINE) {
        int end = MIN(first + TOTALS_PER_LINE, (int)table->columns->len);
        SCOPED(grid) grid = grid_create((size_t)(end - first));
        for (int i = first; i < end; i++)
            add_heading(grid, trace_column_at(table, i)->name);
        grid_add(grid, "");
        for (int i = first; i < end; i++)
            add_figure(grid, table, row, i, with_signs);
        grid_add(grid, "");
        grid_write(grid, out);
    }
}

GArray *trace_table_columns_in_use(const struct trace_table *table)
{
    GArray *columns = g_array_new(FALSE, FALSE, sizeof(int));
    for (int i = 0; i < (int)table->columns->len; i++) {
        bool used = !strchr(trace_column_at(table, i)->name, '.');
        for (guint r = 0; !used && r < table->rows->len; r++)
            used = trace_row_get(table->rows->pdata[r], i) != 0;
        if (used)
            g_array_append_val(columns, i);
    }
    return columns;
}

const char *trace_row_title(const struct trace_row *row)
{
    return row->file ? path_shortened(row->label) : row->label;
}

static void write_rows(const struct trace_table *table, size_t top, bool with_signs,
                       const struct terminal *terminal)
{
    g_autoptr(GArray) columns = trace_table_columns_in_use(table);
    SCOPED(grid) grid = grid_create(columns->len);
    for (guint c = 0; c < columns->len; c++)
        add_heading(grid, trace_column_at(table, g_array_index(columns, int, c))->name);
    add_heading(grid, table->kind->heading);

    g_autoptr(GPtrArray) rows = trace_table_sorted(table, trace_table_main_column(table));
    size_t shown = MIN(rows->len, table->kind->label_key && top ? top : MAX(top, DEFAULT_ROWS));
    for (size_t r = 0; r < shown; r++) {
        const struct trace_row *row = rows->pdata[r];
        for (guint c = 0; c < columns->len; c++)
            add_figure(grid, table, row, g_array_index(columns, int, c), with_signs);
        grid_add_name(grid, STYLE_PLAIN, trace_row_title(row));
    }
    grid_write(grid, terminal->out);
    terminal_left_out(terminal, "row", shown, rows->len);
}

static void write_notes(const struct traces *traces, const struct trace_table *main,
                        const struct terminal *terminal)
{
    g_autoptr(GPtrArray) notes = tracer_notes(traces, main);
    for (guint i = 0; i < notes->len; i++) {
        g_autofree char *note = text_for_terminal(notes->pdata[i]);
        terminal_line(terminal, NULL, STYLE_DIM, "Note: %s.", note);
    }
}

static void write_tracer(const struct traces *traces, const struct trace_table *main, size_t top,
                         bool with_signs, const struct terminal *terminal)
{
    bool is_idle = tracer_counted_nothing(traces, main);
    g_autofree char *name = text_for_terminal(main->tracer);
    fputc('\n', terminal->out);
    terminal_line(terminal, NULL, STYLE_HEADING, "Tracer %s%s", name,
                  !is_idle                     ? ""
                  : tracer_is_incomplete(main) ? ": not known; a warning says why"
                                               : ": nothing was counted");
    for (guint i = 0; !is_idle && i < traces->tables->len; i++) {
        const struct trace_table *table = traces->tables->pdata[i];
        if (!g_str_equal(table->tracer, main->tracer) || trace_table_is_remarks(table) ||
            !table->rows->len)
            continue;
        if (table != main)
            fputc('\n', terminal->out);
        if (trace_table_totals(table))
            write_totals(table, trace_table_totals(table), with_signs, terminal->out);
        else
            write_rows(table, top, with_signs, terminal);
    }
    write_notes(traces, main, terminal);
}

void text_write_traces(const struct traces *counted, size_t top, bool with_signs, FILE *out)
{
    SCOPED(traces) traces = traces_for_people(counted, with_signs);
    struct terminal terminal = terminal_of(out);
    for (guint i = 0; i < traces->tables->len; i++) {
        const struct trace_table *table = traces->tables->pdata[i];
        if (trace_table_is_main(table))
            write_tracer(traces, table, top, with_signs, &terminal);
    }
}
