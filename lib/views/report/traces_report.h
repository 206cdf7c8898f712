/* What the tracers counted, for people and for scripts. The numbers may be differences. */
#pragma once

#include "render/emitter.h"
#include "render/terminal.h"

/* A short table for each, with at most `top` rows, or a default for 0. */
void text_write_traces(const struct traces *traces, size_t top, bool with_signs, FILE *out);
/* The key "tracers", unless there are none. With `top` 0, every row. */
void emit_traces(struct emitter *emitter, const struct traces *traces, size_t top);

/* What one row of the table is: "sql", "endpoint". NULL for a main table with a few fixed names. */
const char *trace_table_subject(const struct trace_table *table);
/* Nothing is requested of free(), and connect() moves no bytes at all. */
bool trace_column_applies(const struct trace_table *table, const struct trace_row *row,
                          const char *column);
/* Its one row if that has no label, else NULL. */
const struct trace_row *trace_table_totals(const struct trace_table *table);
/* The heading of its labels, for people. */
const char *trace_table_label_heading(const struct trace_table *table);
/* The indexes (int) of the columns worth showing: most of a cache's responses never occur. */
GArray *trace_table_columns_in_use(const struct trace_table *table);
