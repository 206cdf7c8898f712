/*
 * A table whose rows are described once, as cells with keys, and then written in any format.
 * YAML and JSON get the cells in the order in which they were put. Text and HTML get the cells
 * that a list of columns picks by key. A key that starts with "_" is only for text and HTML.
 *
 * The whole table is in memory, so stream a list that can have millions of rows instead.
 */
#pragma once

#include "base/scope.h"
#include "render/html/page.h"
#include "render/terminal.h"

/* The key of text that a page shows when its row is clicked. It must be safe for a terminal. */
#define TABLE_DETAILS "_details"

/* A list of columns ends with one that has no key. */
struct table_column {
    const char *key;
    const char *heading; /* text shows it in capitals, and has no headings if the first is NULL */
    enum unit unit;
    /* The rest apply only to text. */
    enum style style;
    bool align_right;     /* figures always are */
    const char *fallback; /* for a cell that is null or absent; by default "-" */
};

struct table;

struct table *table_create(void);
void table_destroy(struct table *table);
DEFINE_SCOPED(table)

void table_add_row(struct table *table);
/* The same for a row that text shows in bold. */
void table_add_total_row(struct table *table);

/* Each adds a cell to the last row. The key must outlive the table. */
void table_put_uint(struct table *table, const char *key, uint64_t value);
void table_put_int(struct table *table, const char *key, int64_t value);
/* NULL is for a figure that is not known, and gives null. */
void table_put_estimate(struct table *table, const char *key, const uint64_t *value,
                        bool estimated);
/* YAML and JSON get milliseconds if the key ends in "_ms", and otherwise seconds. */
void table_put_time(struct table *table, const char *key, uint64_t nanoseconds);
void table_put_bool(struct table *table, const char *key, bool value);
/* Copies any bytes, which each format escapes. NULL gives null. */
void table_put_text(struct table *table, const char *key, const char *bytes);
/* Address 0 gives null. */
void table_put_address(struct table *table, const char *key, uint64_t address);
/* The cells `file` and `line`, both null if there is no file. */
void table_put_place(struct table *table, const char *file, int64_t line);
/* A nested list, which only YAML and JSON show. It takes `rows`. */
void table_put_table(struct table *table, const char *key, struct table *rows);

/* As a list of maps. */
void table_emit(const struct table *table, const char *key, struct emitter *emitter);
/* As one map, for a table that has one row. */
void table_emit_only_row(const struct table *table, const char *key, struct emitter *emitter);
/* The last column is the grid's title. */
void table_write_text(const struct table *table, const struct table_column *columns, FILE *out);
/* table_emit(), and table_write_text() after an empty line. Both then destroy the table. */
void table_emit_once(struct table *table, const char *key, struct emitter *emitter);
void table_write_once(struct table *table, const struct table_column *columns, FILE *out);
/* As a section of the page. `look` gives all but the columns. */
void table_write_html(const struct table *table, const struct table_column *columns,
                      struct page_table look, struct page *page);
