/* The tracers' tables on a report's page. */
#include <string.h>

#include "base/escape.h"
#include "profile/trace_remarks.h"
#include "views/report/formats/html/parts.h"
#include "views/report/traces_report.h"

/* The sections in their order. The last is for all other tracers, and for those that were idle. */
static const struct {
    const char *title;
    const char *tracers[4];
} sections[] = {
    {"Requests", {"requests"}},
    {"SQL", {"mysql", "postgres", "sqlite"}},
    {"Caches", {"memcache", "redis"}},
    {"Tracers", {NULL}},
};

/* "responses.stored" becomes "Stored", and "peak_rss_bytes" "Peak RSS". */
static char *heading_of(const char *name)
{
    static const char *const initials[] = {"GC", "RSS", "SQL"};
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

/* The warnings are at the top of the page too, but that is far from the figures that they explain.
 */
static char *notes_of(const struct traces *traces, const struct trace_table *main)
{
    g_autoptr(GPtrArray) notes = tracer_notes(traces, main);
    const struct trace_table *warnings = traces_find(traces, main->tracer, TRACE_WARNINGS);
    g_autoptr(GString) text = g_string_new(NULL);
    for (guint i = 0; warnings && i < warnings->rows->len; i++)
        g_string_append_printf(text, "Warning: %s. ",
                               ((const struct trace_row *)warnings->rows->pdata[i])->label);
    for (guint i = 0; i < notes->len; i++)
        g_string_append_printf(text, "Note: %s. ", (const char *)notes->pdata[i]);
    return text_for_terminal(text->str);
}

static void emit_row(struct page *page, const struct trace_table *table, const GArray *indexes,
                     const struct trace_row *row)
{
    emit_list_begin(page->data, NULL);
    for (guint i = 0; i < indexes->len; i++) {
        int column = g_array_index(indexes, int, i);
        const char *name = trace_column_at(table, column)->name;
        if (trace_certainty_of(table, row, column) == FIGURE_UNKNOWN ||
            !trace_column_applies(table, row, name))
            emit_null(page->data, NULL);
        else
            emit_int(page->data, NULL, trace_row_get(row, column));
    }
    if (!trace_table_totals(table))
        page_name(page, NULL, trace_row_title(row));
    emit_list_end(page->data);
}

static bool has_partial(const struct trace_table *table, int column)
{
    for (guint i = 0; i < table->rows->len; i++) {
        if (trace_certainty_of(table, table->rows->pdata[i], column) == FIGURE_PARTIAL)
            return true;
    }
    return false;
}

/* Among endpoints people look for the slowest, and elsewhere for what costs most in all. */
static int column_to_sort_by(const struct trace_table *table)
{
    int mean = trace_table_find_column(table, TRACE_MEAN);
    return mean >= 0 && g_str_equal(table->tracer, "requests") ? mean
                                                               : trace_table_main_column(table);
}

static char *title_of(const struct trace_table *table)
{
    if (!g_str_equal(table->tracer, "requests"))
        return trace_table_title(table);
    return g_strdup(trace_table_is_main(table) ? "Memory by endpoint" : "Time by endpoint");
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
    g_autofree char *title = title_of(table);
    g_autofree char *note = trace_table_is_main(table) ? notes_of(traces, table) : NULL;
    struct page_table shown = {.title = title, .columns = columns, .sort = -1, .note = note};
    int main_column = column_to_sort_by(table);
    for (guint i = 0; i < indexes->len; i++) {
        int index = g_array_index(indexes, int, i);
        const struct trace_column *column = trace_column_at(table, index);
        g_autofree char *heading = heading_of(column->name);
        g_ptr_array_add(headings,
                        g_strconcat(heading, has_partial(table, index) ? " (at least)" : "", NULL));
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

static void emit_idle_tracer(struct page *page, const struct traces *traces,
                             const struct trace_table *main)
{
    g_autofree char *notes = notes_of(traces, main);
    g_autofree char *note = g_strconcat(
        tracer_is_incomplete(main) ? "Not known. " : "Nothing was counted. ", notes, NULL);
    page_table_begin(page,
                     &(struct page_table){main->tracer, &(struct quantity){0}, -1, .note = note});
    page_table_end(page);
}

static void emit_tracer(struct page *page, const struct traces *traces,
                        const struct trace_table *main)
{
    if (tracer_counted_nothing(traces, main)) {
        emit_idle_tracer(page, traces, main);
        return;
    }
    for (guint i = 0; i < traces->tables->len; i++) {
        const struct trace_table *table = traces->tables->pdata[i];
        if (g_str_equal(table->tracer, main->tracer) && !trace_table_is_remarks(table) &&
            table->rows->len > 0)
            emit_table(page, traces, table);
    }
}

static size_t section_of(const struct traces *traces, const struct trace_table *main)
{
    size_t section = 0;
    while (sections[section].tracers[0] &&
           (tracer_counted_nothing(traces, main) ||
            !g_strv_contains(sections[section].tracers, main->tracer)))
        section++;
    return section;
}

void html_write_tracers(const struct profile *profile, struct page *page)
{
    SCOPED(traces) counted = traces_of_profile(profile);
    SCOPED(traces) traces = traces_for_people(counted, false);
    for (size_t section = 0; section < G_N_ELEMENTS(sections); section++) {
        bool has_begun = false;
        for (guint i = 0; i < traces->tables->len; i++) {
            const struct trace_table *table = traces->tables->pdata[i];
            if (!trace_table_is_main(table) || section_of(traces, table) != section)
                continue;
            if (!has_begun)
                page_section_begin(page, sections[section].title, NULL);
            has_begun = true;
            emit_tracer(page, traces, table);
        }
        if (has_begun)
            page_section_end(page);
    }
}
