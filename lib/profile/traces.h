/*
 * What the tracers counted, as tables that describe themselves: a row is a label and a number for
 * each column. So they can be saved, added up, subtracted and shown with no knowledge of a tracer.
 * The numbers are exact, never scaled. All text is any bytes but NUL.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/scope.h"
#include "profile/trace_kinds.h"

/* The label of the row that stands for all those that had no room. */
#define TRACE_OTHER "(other)"

/* In a whole profile. Both are searched by name, one by one. */
enum {
    MAX_TRACE_TABLES = 1024,
    MAX_TRACE_COLUMNS = 1024
};

enum trace_unit {
    TRACE_COUNT,
    TRACE_BYTES,
    TRACE_NANOSECONDS,
};

struct trace_column {
    char *name; /* "calls", "time" */
    enum trace_unit unit;
    bool is_maximum; /* such as the longest pause: of two, the greater stands for both */
};

struct trace_row {
    char *label;    /* "read", "GET /issues/:id"; empty in a table that has only one row */
    char *file;     /* with `line`, only if the table's rows are sites */
    int32_t line;   /* 0 if the label has none */
    GArray *values; /* private: see trace_row_get() */
};

struct trace_table {
    char *tracer; /* "postgres" */
    char *name;   /* what its rows are, such as "statements"; empty for a tracer's main table */
    const struct trace_kind *kind;
    GArray *columns;  /* struct trace_column */
    GPtrArray *rows;  /* struct trace_row *, in no particular order; may be empty */
    GTree *row_index; /* private */
    const struct trace_table *incomplete; /* private: its tracer's table of that role, or NULL */
};

struct traces {
    GPtrArray *tables; /* struct trace_table *, in the order in which to show them */
};

struct traces *traces_create(void);
void traces_destroy(struct traces *traces);
DEFINE_SCOPED(traces)

/* These match tables and columns by name and rows by label, and add those that `total` lacks. */
void traces_add(struct traces *total, const struct traces *more);
void traces_add_table(struct traces *total, const struct trace_table *table);
/* Numbers may become negative. A maximum is subtracted like any other. */
void traces_subtract(struct traces *total, const struct traces *less);

bool traces_have_tracer(const struct traces *traces, const char *tracer);
/* NULL if there is none. */
const struct trace_table *traces_find(const struct traces *traces, const char *tracer,
                                      const char *name);
/* As in "postgres statements". The caller frees it. */
char *trace_table_title(const struct trace_table *table);
/* Each tracer has one main table, and may have others that break its figures down. */
bool trace_table_is_main(const struct trace_table *table);
/* The only row of a main table, if that has no label; else NULL. */
const struct trace_row *trace_table_totals(const struct trace_table *table);
/* An optional column applies to a row if it, or an optional column before it, is not 0 there. */
bool trace_column_applies(const struct trace_table *table, const struct trace_row *row,
                          const char *column);
/* -1 if there is none. */
int trace_table_find_column(const struct trace_table *table, const char *name);
/* 0 for column -1. */
int64_t trace_row_get(const struct trace_row *row, int column);
/* The rows by falling magnitude in the column, then by label. The caller frees the array. */
GPtrArray *trace_table_sorted(const struct trace_table *table, int column);
static inline const struct trace_column *trace_column_at(const struct trace_table *table,
                                                         int64_t index)
{
    return &g_array_index(table->columns, struct trace_column, index);
}

/* The column that ranks rows best: the first time, else the first size, else the first. */
int trace_table_main_column(const struct trace_table *table);

/* Each of these three finds what it names, or adds it. */
struct trace_table *traces_table(struct traces *traces, const char *tracer, const char *name);
int trace_table_column(struct trace_table *table, const char *name, enum trace_unit unit,
                       bool is_maximum);
struct trace_row *trace_table_row(struct trace_table *table, const char *label);
/* Adds to the number, or in a column of maximums keeps the greater. Saturates. */
void trace_table_count(const struct trace_table *table, struct trace_row *row, int column,
                       int64_t value);
void trace_row_set(struct trace_row *row, int column, int64_t value);
/* Removes its rows. */
void trace_table_clear(struct trace_table *table);
