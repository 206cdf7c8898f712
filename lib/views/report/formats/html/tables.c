/* The tables of a report's page: its groupings and its processes. */
#include "analysis/samples.h"
#include "views/report/formats/html/parts.h"
#include "views/report/formats/text_parts.h"
#include "views/report/header.h"

static const struct tab {
    enum report_grouping by;
    const char *title;
    const char *headings[2];
} tabs[] = {
    {BY_SITE, "Sites", {"Class", "Site"}},
    {BY_CLASS, "Classes", {"Class"}},
    {BY_GEM, "Gems", {"Gem"}},
    {BY_FILE, "Files", {"File"}},
    {BY_APP, "Your lines", {"Class", "Innermost line outside gems"}},
    {BY_ENTRY, "Entries", {"Action, job or task"}},
};

static void emit_names(struct page *page, const struct group *group)
{
    if (group->class_name)
        emit_string(page->data, NULL, group->class_name->shown);
    if (group->place) {
        g_autofree char *site = group->class_name ? text_of_place(group->place, group->line) : NULL;
        emit_string(page->data, NULL, site ? site : group->place->shortened);
    }
}

/* `columns` has `count` figures, and room for the names. */
static void grouping_begin(struct page *page, const struct tab *tab, struct quantity *columns,
                           int count, struct page_table table)
{
    for (size_t i = 0; i < G_N_ELEMENTS(tab->headings); i++)
        columns[count++] = (struct quantity){.name = tab->headings[i]};
    table.title = tab->title;
    table.columns = columns;
    /* The flame graph's samples do not say which entry they are under, so it cannot show one. */
    table.grouping = tab->by == BY_ENTRY ? NULL : grouping_names[tab->by];
    page_table_begin(page, &table);
}

static void emit_objects(const struct report *report, struct page *page, const struct tab *tab)
{
    const struct totals *totals = &report->totals;
    bool estimated = rows_are_estimates(totals, tab->by);
    struct report_options options = report->options;
    options.by = tab->by;
    options.native = false;
    options.sort = totals->known[options.sort] ? options.sort : SORT_ALLOCATED;
    struct quantity columns[SORT_COUNT + 3] = {0};
    int count = 0;
    for (size_t i = 0; i < SORT_COUNT; i++) {
        if (totals->known[measures_in_order[i]])
            columns[count++] = quantity_of(measures_in_order[i], estimated);
    }

    SCOPED(ranking)
    groups = ranking_create(report->profile, report->catalog, tab->by, options.sort);
    g_autofree char *coverage = report_stack_coverage(report->profile, &options);
    g_autofree char *note = g_strconcat("~ marks an estimate, scaled up from samples",
                                        coverage ? "; " : "", coverage ? coverage : "", ".", NULL);
    grouping_begin(page, tab, columns, count,
                   (struct page_table){.samples = "objects", .note = estimated ? note : NULL});
    for (guint i = 0; i < ranking_size(groups); i++) {
        struct group group = ranking_group(groups, i);
        emit_list_begin(page->data, NULL);
        for (size_t j = 0; j < SORT_COUNT; j++) {
            if (totals->known[measures_in_order[j]])
                emit_uint(page->data, NULL, group.counts[measures_in_order[j]]);
        }
        emit_names(page, &group);
        emit_list_end(page->data);
    }
    page_table_end(page);
}

static void emit_native(const struct report *report, struct page *page, const struct tab *tab)
{
    struct quantity columns[5] = {native_quantity_of(SORT_ALLOCATED_BYTES),
                                  native_quantity_of(SORT_BYTES)};
    const char *note = NATIVE_NOTE " Bytes count for the Ruby method that was running, with its "
                                   "class, line and gem.";
    g_autoptr(GArray) groups = groups_collect_native(report->profile, report->catalog, tab->by);
    groups_sort(groups, SORT_ALLOCATED_BYTES);
    grouping_begin(page, tab, columns, 2, (struct page_table){.samples = "native", .note = note});
    for (guint i = 0; i < groups->len; i++) {
        const struct group *group = &g_array_index(groups, struct group, i);
        emit_list_begin(page->data, NULL);
        emit_uint(page->data, NULL, group->allocated_bytes);
        emit_uint(page->data, NULL, group->retained_bytes);
        emit_names(page, group);
        emit_list_end(page->data);
    }
    page_table_end(page);
}

static void emit_groupings(const struct report *report, struct page *page)
{
    const char *first = tabs[0].title;
    for (size_t i = 0; i < G_N_ELEMENTS(tabs); i++)
        first = tabs[i].by == report->options.by ? tabs[i].title : first;
    page_section_begin(page, "Allocations", first);
    for (const struct tab *tab = tabs; tab < tabs + G_N_ELEMENTS(tabs); tab++) {
        if (report->totals.has_stacks || !grouping_needs_stacks(tab->by))
            emit_objects(report, page, tab);
        if (profile_has_native(report->profile))
            emit_native(report, page, tab);
    }
    page_section_end(page);
}

static void emit_processes(const struct report *report, struct page *page)
{
    struct table_column columns[SORT_COUNT + 4] = {0}, *next = columns;
    for (size_t i = 0; i < SORT_COUNT; i++) {
        enum report_sort measure = measures_in_order[i];
        if (report->totals.known[measure])
            *next++ = column_of_measure(measure, measure_kinds[measure].title);
    }
    next[0] = (struct table_column){"seconds", "Recorded", .unit = UNIT_NANOSECONDS};
    next[1] = (struct table_column){"_title", "Process", .unit = UNIT_TEXT};
    next[2] = (struct table_column){"_state", "State", .unit = UNIT_TEXT};
    SCOPED(table) table = table_of_processes(report->profile);
    table_write_html(table, columns, (struct page_table){.title = "Processes", .sort = -1}, page);
}

void html_write_tables(const struct report *report, struct page *page)
{
    if (report->totals.allocated > 0 || profile_has_native(report->profile))
        emit_groupings(report, page);
    html_write_tracers(report->profile, page);
    if (report->profile->processes->len > 1)
        emit_processes(report, page);
}
