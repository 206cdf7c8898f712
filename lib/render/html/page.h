/*
 * One HTML file that needs nothing else: a style, a script, and the data that the script shows.
 * page/data.js describes that data, and these write it. All text must be safe for a terminal, so
 * that odd bytes look the same here as there.
 */
#pragma once

#include "render/emitter.h"

enum unit {
    UNIT_TEXT,
    UNIT_COUNT,
    UNIT_BYTES,
    UNIT_NANOSECONDS,
};

struct quantity {
    const char *name;
    enum unit unit;
    bool estimated;
};

struct page {
    struct emitter *data; /* inside the root map */
    FILE *out;
    FILE *escaping;
};

/* `warnings` are sentences (char *) of any bytes. The list of facts is left open. */
MUST_CHECK struct error *page_begin(struct page *page, const char *title, const GPtrArray *warnings,
                                    FILE *out);
void page_fact(struct page *page, const char *name, const char *text);
void page_end_facts(struct page *page);
/* The caller checks `out` for write errors. */
MUST_CHECK struct error *page_end(struct page *page);

void page_quantity(struct page *page, const char *key, struct quantity quantity);
/* A cell or a member that is any bytes. */
void page_name(struct page *page, const char *key, const char *bytes);

/* Sections go in the list "sections". `tab` is NULL to show all its tables at once, or else the
 * title of the first to show. */
void page_section_begin(struct page *page, const char *title, const char *tab);
void page_section_end(struct page *page);

struct page_table {
    const char *title;
    const struct quantity *columns; /* ends with one that has no name */
    int sort;                       /* the column to sort by at first, or -1 for none */
    const char *grouping;           /* may be NULL, as may the rest */
    const char *note;
    const char *samples; /* those of the flame graph that it adds up: "objects" or "native" */
};

/* Between these, each row is a list of cells. */
void page_table_begin(struct page *page, const struct page_table *table);
void page_table_end(struct page *page);
