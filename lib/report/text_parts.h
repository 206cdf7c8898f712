/* The parts of the text report that come before and after its rows. */
#pragma once

#include "report/figures.h"
#include "report/formats.h"

void text_write_header(const struct report *report, FILE *out);
void text_write_timeline(const struct report *report, FILE *out);

/* ":12", or nothing after a stand-in such as "(unattributed)". */
struct figure figure_line(const struct name *place, int32_t line);

static inline struct figure figure_retained(const struct totals *totals, uint64_t count,
                                            bool estimated)
{
    return totals->retained_known ? figure_estimate(count, estimated) : figure_unknown();
}
