#include "views/report/formats/html/parts.h"
#include "views/report/header.h"

struct error *html_write(const struct report *report, FILE *out)
{
    g_autofree char *process = sentence_of_process(report->profile);
    g_autoptr(GPtrArray) warnings = report_warnings(report->profile);

    struct page page;
    TRY(page_begin(&page, process, warnings, out));
    struct facts facts = {.page = &page};
    guint count = profile_recorded_count(report->profile);
    if (count > 1)
        facts_add(&facts, "Processes", "%u; the figures are their sums", count);
    report_add_facts(report, &facts);
    page_end_facts(&page);
    html_write_answer(report, &page);
    if (report->options.top)
        emit_uint(page.data, "rows", report->options.top);
    html_write_flame(report, &page);
    html_write_timeline(report, &page);
    emit_list_begin(page.data, "sections");
    html_write_tables(report, &page);
    emit_list_end(page.data);
    return page_end(&page);
}
