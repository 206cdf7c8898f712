/* What the tracers counted, for people and for scripts. The numbers may be differences. */
#pragma once

#include "profile/traces.h"
#include "render/emitter.h"
#include "render/terminal.h"

/* A short table for each, with at most `top` rows, or a default for 0. */
void text_write_traces(const struct traces *counted, size_t top, bool with_signs, FILE *out);
/* The keys "tracers" and "tracer_notes", unless empty. With `top` 0, every row. */
void emit_traces(struct emitter *emitter, const struct traces *traces, size_t top);

/* The column that traces_for_people() adds after a time. */
#define TRACE_MEAN "mean"

/* A copy with the tables and columns that text and HTML show. The caller destroys it. */
struct traces *traces_for_people(const struct traces *traces, bool are_differences);
/* Its label for people, in any bytes. */
const char *trace_row_title(const struct trace_row *row);
/* The indexes (int) of the columns worth showing: most of a cache's responses never occur. */
GArray *trace_table_columns_in_use(const struct trace_table *table);
