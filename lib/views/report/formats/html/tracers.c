/* The tracers' tables on a report's page. */
#include <string.h>

#include "base/escape.h"
#include "profile/trace_remarks.h"
#include "views/report/formats/html/parts.h"
#include "views/report/traces_report.h"

/* "responses.stored" becomes "Stored", and "peak_rss_bytes" "Peak RSS". */
static char *heading_of(const char *name)
{
    static const char *const initials[] = {"RSS", "SQL"};
    const char *dot = strrchr(name, '.');
    char *heading = g_strdelimit(g_strdup(dot ? dot + 1 : name), "_", ' ');
    if (g_str_has_suffix(heading, " bytes"))
        *strrchr(heading, ' ') = '\0';
    heading[0] = g_ascii_toupper(heading[0]);
    for (size_t i = 0; i < G_N_ELEMENTS(initials); i++) {
        char *found = strcasestr(heading, initials[i]);
        if (found)
            memcpy(found, initials[i], strlen(initials[i]));
    }
    return heading;
}

static char *notes_of(const struct traces *traces, const char *tracer)
{
    const struct trace_table *notes = traces_find(traces, tracer, TRACE_NOTES);
    g_autoptr(GString) text = g_string_new(NULL);
    for (guint i = 0; notes && i < notes->rows->len; i++)
        g_string_append_printf(text, "Note: %s. ",
                               ((const struct trace_row *)notes->rows->pdata[i])->label);
    return text_for_terminal(text->str);
}

static void emit_row(struct page *page, const struct trace_table *table, const GArray *indexes,
                     const struct trace_row *row)
{
    emit_list_begin(page->data, NULL);
    for (guint i = 0; i < indexes->len; i++)
        emit_int(page->data, NULL, trace_row_get(row, g_array_index(indexes, int, i)));
    if (!trace_table_totals(table))
        page_name(page, NULL, trace_row_title(row));
    emit_list_end(page->data);
}

static void emit_table(struct page *page, const struct traces *traces,
                       const struct trace_table *table)
{
    static const enum unit units[] = {[TRACE_COUNT] = UNIT_COUNT,
                                      [TRACE_BYTES] = UNIT_BYTES,
                                      [TRACE_NANOSECONDS] = UNIT_NANOSECONDS};
    g_autoptr(GArray) indexes = trace_table_columns_in_use(table);
    g_autoptr(GPtrArray) headings = g_ptr_array_new_with_free_func(g_free);
    g_autofree struct quantity *columns = g_new0(struct quantity, indexes->len + 2);
    g_autofree char *title = trace_table_title(table);
    g_autofree char *note = trace_table_is_main(table) ? notes_of(traces, table->tracer) : NULL;
    struct page_table shown = {.title = title, .columns = columns, .sort = -1, .note = note};
    int main_column = trace_table_main_column(table);
    for (guint i = 0; i < indexes->len; i++) {
        int index = g_array_index(indexes, int, i);
        const struct trace_column *column =
            &g_array_index(table->columns, struct trace_column, index);
        g_ptr_array_add(headings, heading_of(column->name));
        columns[i] = (struct quantity){headings->pdata[i], units[column->unit], false};
        if (index == main_column && table->rows->len > 1)
            shown.sort = (int)i;
    }
    g_autofree char *subject = heading_of(table->kind->heading);
    columns[indexes->len].name = trace_table_totals(table) ? NULL : subject;

    page_table_begin(page, &shown);
    g_autoptr(GPtrArray) rows = trace_table_sorted(table, main_column);
    for (guint i = 0; i < rows->len; i++)
        emit_row(page, table, indexes, rows->pdata[i]);
    page_table_end(page);
}

void html_write_tracers(const struct profile *profile, struct page *page)
{
    SCOPED(traces) counted = traces_of_profile(profile);
    SCOPED(traces) traces = traces_for_people(counted, false);
    if (traces->tables->len == 0)
        return;
    page_section_begin(page, "Tracers", -1);
    for (guint i = 0; i < traces->tables->len; i++) {
        const struct trace_table *table = traces->tables->pdata[i];
        if (!trace_table_is_remarks(table) && (trace_table_is_main(table) || table->rows->len > 0))
            emit_table(page, traces, table);
    }
    page_section_end(page);
}
