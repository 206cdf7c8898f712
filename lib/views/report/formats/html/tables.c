/* The tables of a report's page: its groupings and its processes. */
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

static void emit_group(struct page *page, const struct totals *totals, const struct group *group)
{
    emit_list_begin(page->data, NULL);
    for (size_t i = 0; i < SORT_COUNT; i++) {
        if (totals->known[measures_in_order[i]])
            emit_uint(page->data, NULL, group->counts[measures_in_order[i]]);
    }
    if (group->class_name)
        emit_string(page->data, NULL, group->class_name->shown);
    if (group->place) {
        g_autofree char *site = group->class_name ? text_of_place(group->place, group->line) : NULL;
        emit_string(page->data, NULL, site ? site : group->place->shortened);
    }
    emit_list_end(page->data);
}

static void emit_grouping(const struct report *report, struct page *page, const struct tab *tab)
{
    const struct totals *totals = &report->totals;
    bool estimated = totals->sampled || (grouping_needs_stacks(tab->by) && totals->stacks_sampled);
    struct report_options options = report->options;
    options.by = tab->by;
    options.native = false;
    options.sort = totals->known[options.sort] ? options.sort : SORT_ALLOCATED;
    struct quantity columns[SORT_COUNT + 3] = {0};
    int count = 0, sort = 0;
    for (size_t i = 0; i < SORT_COUNT; i++) {
        sort = measures_in_order[i] == options.sort ? count : sort;
        if (totals->known[measures_in_order[i]])
            columns[count++] = quantity_of(measures_in_order[i], estimated);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(tab->headings); i++)
        columns[count++] = (struct quantity){.name = tab->headings[i]};

    SCOPED(ranking)
    groups = ranking_create(report->profile, report->catalog, tab->by, options.sort);
    g_autofree char *coverage = report_stack_coverage(report->profile, &options);
    g_autofree char *note = g_strconcat("~ marks an estimate, scaled up from samples",
                                        coverage ? "; " : "", coverage ? coverage : "", ".", NULL);
    /* The flame graph's samples do not say which entry they are under, so it cannot show one. */
    const char *grouping = tab->by == BY_ENTRY ? NULL : grouping_names[tab->by];
    page_table_begin(
        page, &(struct page_table){tab->title, columns, sort, grouping, estimated ? note : NULL});
    for (guint i = 0; i < ranking_size(groups); i++) {
        struct group group = ranking_group(groups, i);
        emit_group(page, totals, &group);
    }
    page_table_end(page);
}

static void emit_groupings(const struct report *report, struct page *page)
{
    int count = (int)G_N_ELEMENTS(tabs) - !report->totals.has_stacks;
    int first = 0;
    for (int i = 0; i < count; i++)
        first = tabs[i].by == report->options.by ? i : first;
    page_section_begin(page, "Objects", first);
    for (int i = 0; i < count; i++)
        emit_grouping(report, page, &tabs[i]);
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
    emit_list_begin(page->data, "sections");
    if (report->totals.allocated > 0)
        emit_groupings(report, page);
    html_write_tracers(report->profile, page);
    if (report->profile->processes->len > 1)
        emit_processes(report, page);
    emit_list_end(page->data);
}
