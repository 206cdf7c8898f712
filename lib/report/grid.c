#include "report/grid.h"

#include <string.h>

struct grid {
    size_t columns;
    int *widths;
    GPtrArray *cells;
};

struct grid *grid_create(size_t columns)
{
    struct grid *grid = g_new0(struct grid, 1);
    grid->columns = columns;
    grid->widths = g_new0(int, columns);
    grid->cells = g_ptr_array_new_with_free_func(g_free);
    return grid;
}

void grid_destroy(struct grid *grid)
{
    g_ptr_array_unref(grid->cells);
    g_free(grid->widths);
    g_free(grid);
}

void grid_add(struct grid *grid, const char *text)
{
    size_t column = grid->cells->len % (grid->columns + 1);
    if (column < grid->columns)
        grid->widths[column] = MAX(grid->widths[column], (int)strlen(text));
    g_ptr_array_add(grid->cells, g_strdup(text));
}

void grid_write(const struct grid *grid, FILE *out)
{
    for (guint i = 0; i < grid->cells->len; i++) {
        const char *text = grid->cells->pdata[i];
        size_t column = i % (grid->columns + 1);
        if (column < grid->columns)
            fprintf(out, "%s%*s", column > 0 ? "  " : "", grid->widths[column], text);
        else
            fprintf(out, "%s%s\n", *text ? "  " : "", text);
    }
}
