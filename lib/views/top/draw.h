#pragma once

#include "render/figures.h"
#include "render/terminal.h"
#include "views/top/view.h"

/* Draws the whole screen, and scrolls the view so that what is selected is in sight. */
void draw(struct view *view);

/* Its parts. The header returns the first row below it; the others fill the rows up to `end`. */
int draw_header(const struct view *view);
void draw_table(struct view *view, int row, int end);
void draw_stacks(struct view *view, int row, int end);

/* Of the figure `of`, by the second: "1,234", "0.5" or "1.5 MiB", or "-" for NAN. */
struct figure figure_rate(enum report_sort of, double rate, bool estimated);
/* The same with a sign. */
struct figure figure_change(enum report_sort of, double change, bool estimated);
/* A group's file, gem or site, or NULL if it has none. The caller frees it. */
char *place_of_group(const struct group *group);
/* Takes `width` cells. If a path or a class's name is too long, its last part is kept first. */
void draw_name(enum style style, const char *name, const char *separator, int width);
/* A group's class and place, from the current column to the end of the row. */
void draw_group_names(const struct group *group);
/* Broken between words, in rows from `row` up to `end`. Returns the first row below it. */
int draw_paragraph(int row, int end, enum style style, const char *text);
