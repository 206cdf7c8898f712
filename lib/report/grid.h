/* A small table for a terminal: columns aligned to the right, and then a label of any length. */
#pragma once

#include <glib.h>
#include <stdio.h>

struct grid;

/* `columns` does not count the label. */
struct grid *grid_create(size_t columns);
void grid_destroy(struct grid *grid);

/* Fills the next cell, row by row, with a copy. All but labels must be ASCII. */
void grid_add(struct grid *grid, const char *text);
void grid_write(const struct grid *grid, FILE *out);
