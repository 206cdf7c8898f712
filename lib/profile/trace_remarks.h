/* A tracer's sentences for the user are the labels of two tables that have no columns. */
#pragma once

#include "profile/traces.h"

#define TRACE_WARNINGS "warnings" /* why its figures are too low or missing */
#define TRACE_NOTES "notes"       /* why it counted nothing, or what it cannot count */

static inline void traces_remark(struct traces *traces, const char *tracer, const char *name,
                                 const char *sentence)
{
    trace_table_row(traces_table(traces, tracer, name), sentence);
}

static inline bool trace_table_is_remarks(const struct trace_table *table)
{
    return table->kind->role == ROLE_WARNINGS || table->kind->role == ROLE_NOTES;
}
