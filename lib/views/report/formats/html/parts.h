/* The parts of a report's page. */
#pragma once

#include "render/html/page.h"
#include "views/report/formats.h"

/* Each writes its member of the page's data, or nothing if it has nothing to show. */
void html_write_flame(const struct report *report, struct page *page);
void html_write_timeline(const struct report *report, struct page *page);
/* Always writes the list of sections. */
void html_write_tables(const struct report *report, struct page *page);
/* One of those sections, if any tracer was on. */
void html_write_tracers(const struct profile *profile, struct page *page);

static inline struct quantity quantity_of(enum report_sort measure, bool estimated)
{
    const struct measure_kind *kind = &measure_kinds[measure];
    return (struct quantity){kind->title, kind->is_bytes ? UNIT_BYTES : UNIT_COUNT, estimated};
}
