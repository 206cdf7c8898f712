/*
 * A small table for people: columns aligned to the right, and then a title of any length. On a
 * terminal, the title and any columns of names are cut to fit. Figures never are.
 */
#pragma once

#include "base/scope.h"
#include "render/terminal.h"

struct grid;

/* `columns` does not count the title. */
struct grid *grid_create(size_t columns);
/* With a first row of headings, the last of which is the title's. The list ends with NULL. */
struct grid *grid_create_headed(const char *const *headings);
void grid_destroy(struct grid *grid);
DEFINE_SCOPED(grid)

/* Makes it a column of names, aligned to the left. */
void grid_align_left(struct grid *grid, size_t column);

/* Each fills the next cell, row by row, with a copy. The text must be safe for a terminal. */
void grid_add(struct grid *grid, const char *text);
void grid_add_styled(struct grid *grid, enum style style, const char *text);
/* The same for any bytes, which it escapes. */
void grid_add_name(struct grid *grid, enum style style, const char *bytes);

void grid_write(const struct grid *grid, FILE *out);
/* Calls `after_row`, if it is not NULL, to write more under each row. */
void grid_write_with(const struct grid *grid,
                     void (*after_row)(const void *context, size_t row, bool is_last, FILE *out),
                     const void *context, FILE *out);
