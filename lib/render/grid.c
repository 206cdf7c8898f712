#include "render/grid.h"

#include "base/escape.h"

#define GAP 2
/* Off a terminal, a longer name does not widen its column. It shifts only its own row. */
#define MAX_NAME_WIDTH 40
#define MIN_NAME_WIDTH 12

struct cell {
    char *text;
    int width;
    enum style style;
};

struct grid {
    size_t columns; /* with the title */
    bool *is_name;
    GArray *cells;
};

static void cell_deinit(void *cell)
{
    g_free(((struct cell *)cell)->text);
}

struct grid *grid_create(size_t columns)
{
    struct grid *grid = g_new0(struct grid, 1);
    grid->columns = columns + 1;
    grid->is_name = g_new0(bool, grid->columns);
    grid->is_name[columns] = true;
    grid->cells = g_array_new(FALSE, FALSE, sizeof(struct cell));
    g_array_set_clear_func(grid->cells, cell_deinit);
    return grid;
}

struct grid *grid_create_headed(const char *const *headings)
{
    struct grid *grid = grid_create(g_strv_length((char **)headings) - 1);
    for (; *headings; headings++)
        grid_add_styled(grid, STYLE_HEADING, *headings);
    return grid;
}

void grid_destroy(struct grid *grid)
{
    g_array_unref(grid->cells);
    g_free(grid->is_name);
    g_free(grid);
}

void grid_align_left(struct grid *grid, size_t column)
{
    grid->is_name[column] = true;
}

void grid_add_styled(struct grid *grid, enum style style, const char *text)
{
    struct cell cell = {g_strdup(text), text_width(text), style};
    g_array_append_val(grid->cells, cell);
}

void grid_add(struct grid *grid, const char *text)
{
    grid_add_styled(grid, STYLE_PLAIN, text);
}

void grid_add_name(struct grid *grid, enum style style, const char *bytes)
{
    g_autofree char *shown = text_for_terminal(bytes ? bytes : "");
    grid_add_styled(grid, style, shown);
}

static int *measure(const struct grid *grid, bool will_cut)
{
    int *widths = g_new0(int, grid->columns);
    for (guint i = 0; i < grid->cells->len; i++) {
        size_t column = i % grid->columns;
        int width = g_array_index(grid->cells, struct cell, i).width;
        if (will_cut || !grid->is_name[column] || width <= MAX_NAME_WIDTH)
            widths[column] = MAX(widths[column], width);
    }
    return widths;
}

/* Narrows the widest name columns until the grid fits. The title may stay twice as wide. */
static void narrow(const struct grid *grid, int *widths, int room)
{
    int total = -GAP;
    for (size_t i = 0; i < grid->columns; i++) {
        if (grid->is_name[i])
            widths[i] = MIN(widths[i], room);
        total += widths[i] + GAP;
    }
    for (; total > room; total--) {
        int *widest = NULL;
        int most = 0;
        for (size_t i = 0; i < grid->columns; i++) {
            int weight = widths[i] * (i + 1 == grid->columns ? 1 : 2);
            if (grid->is_name[i] && widths[i] > MIN_NAME_WIDTH && weight > most) {
                widest = &widths[i];
                most = weight;
            }
        }
        if (!widest)
            return;
        --*widest;
    }
}

/* Padding is kept in `owed` until text follows it, so that no line has trailing spaces. */
static void write_cell(const struct terminal *terminal, const struct cell *cell, int width,
                       bool is_name, int *owed)
{
    g_autofree char *cut =
        terminal->width && cell->width > width ? text_fit(cell->text, width) : NULL;
    int padding = MAX(width - (cut ? text_width(cut) : cell->width), 0);
    *owed += is_name ? 0 : padding;
    if (*cell->text) {
        for (; *owed > 0; --*owed)
            putc_unlocked(' ', terminal->out);
        terminal_put(terminal, cell->style, cut ? cut : cell->text);
    }
    *owed += GAP + (is_name ? padding : 0);
}

void grid_write(const struct grid *grid, FILE *out)
{
    grid_write_with(grid, NULL, NULL, out);
}

void grid_write_with(const struct grid *grid,
                     void (*after_row)(const void *context, size_t row, bool is_last, FILE *out),
                     const void *context, FILE *out)
{
    struct terminal terminal = terminal_of(out);
    g_autofree int *widths = measure(grid, terminal.width > 0);
    if (terminal.width)
        narrow(grid, widths, terminal.width);
    int owed = 0;
    for (guint i = 0; i < grid->cells->len && !ferror(out); i++) {
        size_t column = i % grid->columns;
        write_cell(&terminal, &g_array_index(grid->cells, struct cell, i), widths[column],
                   grid->is_name[column], &owed);
        if (column + 1 == grid->columns) {
            fputc('\n', out);
            owed = 0;
            if (after_row)
                after_row(context, i / grid->columns, i + 1 == grid->cells->len, out);
        }
    }
}
