/* The parts of the text report, and what other text that lists groups shares with it. */
#pragma once

#include "analysis/places.h"
#include "render/figures.h"
#include "render/grid.h"
#include "views/report/formats.h"

void text_write_peak(const struct report *report, FILE *out);
void text_write_timeline(const struct report *report, FILE *out);

/* The end of a sentence on why the report has no rows. */
const char *report_why_empty(const struct report *report);

/* The figures that a table shows, from left to right. */
struct count_columns {
    enum report_sort measures[SORT_COUNT];
    size_t count;
};

/*
 * Of the `known` figures, takes `sort` and the most telling others. On a
 * terminal it takes only those that leave room for names beside `extra` more figures.
 */
struct count_columns count_columns_choose(const bool *known, bool after_gc, enum report_sort sort,
                                          size_t extra, const struct terminal *terminal);
/* Fills in `columns->count` headings. */
void count_columns_headings(const struct count_columns *columns, const char **headings);

/* Makes a grid of these headings, which end with NULL, and then those of a group's names. */
struct grid *grid_create_for_groups(const char *const *headings, enum report_grouping by);
/* Ends a row of such a grid. */
void grid_add_group(struct grid *grid, const struct group *group);
/* Writes it, with the stack of each group, if it has one, under its row. */
void grid_write_groups(const struct grid *grid, const struct group *const *groups, FILE *out);
/* The same for the rows that a report shows, which can take long enough to need its progress. */
void grid_write_groups_of(const struct report *report, const struct grid *grid,
                          const struct group *const *groups, FILE *out);
/* Indented, innermost first. */
void text_write_frames(const struct stack *innermost, FILE *out);
/* The same for no more than `max_frames`. Returns how many it left out. */
guint text_write_some_frames(const struct stack *innermost, guint max_frames, FILE *out);
/* A few of the innermost frames, and the innermost of the application wherever it is. */
void text_write_brief_stack(const struct stack *innermost, FILE *out);

static inline struct figure figure_measure(enum report_sort measure, uint64_t value, bool estimated)
{
    return (measure_kinds[measure].is_bytes ? figure_size : figure_estimate)(value, estimated);
}
