/* The parts of a report's page. */
#pragma once

#include "render/html/page.h"
#include "views/report/formats.h"

#define MAX_CHARTED_SITES 6 /* one for each colour of the style */

/* Each writes its member of the page's data, or nothing if it has nothing to show. */
void html_write_answer(const struct report *report, struct page *page);
void html_write_flame(const struct report *report, struct page *page);
void html_write_timeline(const struct report *report, struct page *page);
/* Writes items of the list of sections. */
void html_write_tables(const struct report *report, struct page *page);
/* Those of them that are for the tracers. */
void html_write_tracers(const struct profile *profile, struct page *page);

static inline struct quantity quantity_of(enum report_sort measure, bool estimated)
{
    const struct measure_kind *kind = &measure_kinds[measure];
    return (struct quantity){kind->title, kind->is_bytes ? UNIT_BYTES : UNIT_COUNT, estimated};
}

/* `measure` is one that native_measure() gives. */
static inline struct quantity native_quantity_of(enum report_sort measure)
{
    return (struct quantity){measure == SORT_BYTES ? "Native retained" : "Native allocated",
                             UNIT_BYTES, true};
}

/* A leak is what is retained, so that comes first, as in the text, unless --sort says otherwise. */
static inline enum report_sort html_native_measure(const struct report_options *options)
{
    return options->sort_given ? native_measure(options->sort) : SORT_BYTES;
}

#define NATIVE_NOTE "~ marks an estimate, scaled up from sampled calls to malloc and mmap."
