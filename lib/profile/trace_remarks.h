/* A tracer's sentences for the user are the labels of two tables that have no columns. */
#pragma once

#include "profile/traces.h"

#define TRACE_WARNINGS "warnings" /* its figures are less than they seem */
#define TRACE_NOTES "notes"       /* why it has none, or what they leave out by nature */

static inline void traces_remark(struct traces *traces, const char *tracer, const char *kind,
                                 const char *sentence)
{
    trace_table_row(traces_table(traces, tracer, kind), sentence);
}

static inline bool trace_table_is_remarks(const struct trace_table *table)
{
    return g_str_equal(table->name, TRACE_WARNINGS) || g_str_equal(table->name, TRACE_NOTES);
}
