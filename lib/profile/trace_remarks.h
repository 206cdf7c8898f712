/* What a tracer says about its figures is in the labels of tables that have no columns. */
#pragma once

#include "profile/traces.h"

#define TRACE_WARNINGS "warnings" /* why its figures are too low or missing */
#define TRACE_NOTES "notes"       /* what it cannot count */
#define TRACE_IF_IDLE "if_idle"   /* notes that hold only if no process has counted anything */
/* The columns that were not wholly seen. The label TRACE_WHOLE_TRACER means missing rows. */
#define TRACE_INCOMPLETE "incomplete"
#define TRACE_WHOLE_TRACER ""

static inline void traces_remark(struct traces *traces, const char *tracer, const char *name,
                                 const char *label)
{
    trace_table_row(traces_table(traces, tracer, name), label);
}

static inline bool trace_table_is_remarks(const struct trace_table *table)
{
    return table->kind->role >= ROLE_WARNINGS;
}

enum trace_certainty {
    FIGURE_EXACT,
    FIGURE_PARTIAL, /* a lower bound */
    FIGURE_UNKNOWN, /* none was seen, but there may have been any number */
};

enum trace_certainty trace_certainty_of(const struct trace_table *table,
                                        const struct trace_row *row, int column);
/* Whether the table's tracer may have missed rows. */
bool tracer_is_incomplete(const struct trace_table *table);
/* Whether it has no rows, though its tracer could not see all. */
bool trace_table_is_unknown(const struct trace_table *table);
/* For a difference: makes unknown whatever `side` has not wholly seen. */
void traces_forget_incomplete(struct traces *difference, const struct traces *side);

bool tracer_counted_nothing(const struct traces *traces, const struct trace_table *main);
/* Gives the sentences (const char *) that apply. The caller frees the array. */
GPtrArray *tracer_notes(const struct traces *traces, const struct trace_table *main);
