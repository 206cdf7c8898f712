#include "views/report/formats/html/parts.h"
#include "views/report/formats/text_parts.h"
#include "views/report/header.h"

struct error *html_write(const struct report *report, FILE *out)
{
    g_autofree char *process = sentence_of_process(report->profile);
    g_autoptr(GPtrArray) warnings = report_warnings(report->profile);

    struct page page;
    TRY(page_begin(&page, process, warnings, out));
    report_add_facts(report, &(struct facts){.page = &page});
    page_end_facts(&page);
    if (report->totals.allocated == 0) {
        g_autofree char *why = g_strdup_printf("No objects to show: %s.", report_why_empty(report));
        emit_string(page.data, "remark", why);
    }
    if (report->options.top)
        emit_uint(page.data, "rows", report->options.top);
    html_write_flame(report, &page);
    html_write_timeline(report, &page);
    html_write_tables(report, &page);
    return page_end(&page);
}
