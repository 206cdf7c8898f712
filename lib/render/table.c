#include "render/table.h"

#include "render/document.h"
#include "render/figures.h"
#include "render/grid.h"

enum cell_type {
    CELL_NULL,
    CELL_UINT,
    CELL_INT,
    CELL_TIME,
    CELL_BOOL,
    CELL_TEXT,
    CELL_TABLE,
};

struct cell {
    const char *key;
    enum cell_type type;
    bool estimated;
    union {
        uint64_t number;
        int64_t change;
        char *text;
        struct table *table;
    };
};

struct row {
    guint first, end; /* indexes of the table's cells */
    bool is_total;
    bool has_list;
};

struct table {
    GArray *rows;
    GArray *cells;
};

static void cell_deinit(void *element)
{
    struct cell *cell = element;
    if (cell->type == CELL_TEXT)
        g_free(cell->text);
    else if (cell->type == CELL_TABLE)
        table_destroy(cell->table);
}

struct table *table_create(void)
{
    struct table *table = g_new(struct table, 1);
    table->rows = g_array_new(FALSE, FALSE, sizeof(struct row));
    table->cells = g_array_new(FALSE, FALSE, sizeof(struct cell));
    g_array_set_clear_func(table->cells, cell_deinit);
    return table;
}

void table_destroy(struct table *table)
{
    g_array_unref(table->rows);
    g_array_unref(table->cells);
    g_free(table);
}

static struct row *row_at(const struct table *table, guint index)
{
    return &g_array_index(table->rows, struct row, index);
}

void table_add_row(struct table *table)
{
    struct row row = {.first = table->cells->len, .end = table->cells->len};
    g_array_append_val(table->rows, row);
}

void table_add_total_row(struct table *table)
{
    table_add_row(table);
    row_at(table, table->rows->len - 1)->is_total = true;
}

static void put(struct table *table, struct cell cell)
{
    struct row *row = row_at(table, table->rows->len - 1);
    g_array_append_val(table->cells, cell);
    row->end++;
    row->has_list |= cell.type == CELL_TABLE;
}

void table_put_uint(struct table *table, const char *key, uint64_t value)
{
    table_put_estimate(table, key, &value, false);
}

void table_put_int(struct table *table, const char *key, int64_t value)
{
    put(table, (struct cell){key, CELL_INT, .change = value});
}

void table_put_estimate(struct table *table, const char *key, const uint64_t *value, bool estimated)
{
    put(table,
        (struct cell){key, value ? CELL_UINT : CELL_NULL, estimated, .number = value ? *value : 0});
}

void table_put_time(struct table *table, const char *key, uint64_t nanoseconds)
{
    put(table, (struct cell){key, CELL_TIME, .number = nanoseconds});
}

void table_put_bool(struct table *table, const char *key, bool value)
{
    put(table, (struct cell){key, CELL_BOOL, .number = value});
}

void table_put_text(struct table *table, const char *key, const char *bytes)
{
    put(table, (struct cell){key, bytes ? CELL_TEXT : CELL_NULL, .text = g_strdup(bytes)});
}

void table_put_address(struct table *table, const char *key, uint64_t address)
{
    struct figure figure = figure_address(address);
    table_put_text(table, key, address ? figure.text : NULL);
}

void table_put_place(struct table *table, const char *file, int64_t line)
{
    table_put_text(table, "file", file);
    put(table, (struct cell){"line", file ? CELL_INT : CELL_NULL, .change = line});
}

void table_put_table(struct table *table, const char *key, struct table *rows)
{
    put(table, (struct cell){key, CELL_TABLE, .table = rows});
}

static void emit_cell(const struct cell *cell, const char *key, struct emitter *emitter)
{
    switch (cell->type) {
    case CELL_NULL:
        emit_null(emitter, key);
        break;
    case CELL_UINT:
        emit_uint(emitter, key, cell->number);
        break;
    case CELL_INT:
        emit_int(emitter, key, cell->change);
        break;
    case CELL_TIME:
        emit_time(emitter, key, cell->number);
        break;
    case CELL_BOOL:
        emit_bool(emitter, key, cell->number);
        break;
    case CELL_TEXT:
        emit_string(emitter, key, cell->text);
        break;
    case CELL_TABLE:
        table_emit(cell->table, key, emitter);
        break;
    }
}

static void emit_row(const struct table *table, const struct row *row, const char *key,
                     struct emitter *emitter)
{
    (row->has_list ? emit_map_begin : emit_row_begin)(emitter, key);
    for (guint i = row->first; i < row->end; i++) {
        const struct cell *cell = &g_array_index(table->cells, struct cell, i);
        if (cell->key[0] != '_')
            emit_cell(cell, cell->key, emitter);
    }
    emit_map_end(emitter);
}

void table_emit(const struct table *table, const char *key, struct emitter *emitter)
{
    emit_list_begin(emitter, key);
    for (guint i = 0; i < table->rows->len; i++)
        emit_row(table, row_at(table, i), NULL, emitter);
    emit_list_end(emitter);
}

void table_emit_only_row(const struct table *table, const char *key, struct emitter *emitter)
{
    emit_row(table, row_at(table, 0), key, emitter);
}

/* A cell that the row lacks is null. */
static struct cell find_cell(const struct table *table, guint row, const char *key)
{
    for (guint i = row_at(table, row)->first; i < row_at(table, row)->end; i++) {
        if (g_str_equal(g_array_index(table->cells, struct cell, i).key, key))
            return g_array_index(table->cells, struct cell, i);
    }
    return (struct cell){.type = CELL_NULL};
}

static struct figure figure_of(const struct cell *cell, enum unit unit)
{
    bool negative = cell->type == CELL_INT && cell->change < 0;
    uint64_t size = negative ? -cell->number : cell->number;
    struct figure figure = unit == UNIT_NANOSECONDS ? figure_duration(size)
                           : unit == UNIT_BYTES     ? figure_bytes(size)
                                                    : figure_count(size);
    return figure_signed(-(int64_t)negative, figure, cell->estimated);
}

static void add_to_grid(struct grid *grid, struct cell cell, const struct table_column *column,
                        enum style style)
{
    if (cell.type == CELL_NULL)
        grid_add_styled(grid, style, column->fallback ? column->fallback : figure_unknown().text);
    else if (cell.type == CELL_TEXT)
        grid_add_name(grid, style, cell.text);
    else
        grid_add_styled(grid, style, figure_of(&cell, column->unit).text);
}

static size_t count_columns(const struct table_column *columns)
{
    size_t count = 0;
    while (columns[count].key)
        count++;
    return count;
}

void table_write_text(const struct table *table, const struct table_column *columns, FILE *out)
{
    size_t count = count_columns(columns);
    SCOPED(grid) grid = grid_create(count - 1);
    for (size_t i = 0; i < count; i++) {
        if (columns[i].unit == UNIT_TEXT && !columns[i].align_right)
            grid_align_left(grid, i);
        g_autofree char *heading =
            columns[0].heading ? g_ascii_strup(columns[i].heading, -1) : NULL;
        if (heading)
            grid_add_styled(grid, STYLE_HEADING, heading);
    }
    for (guint row = 0; row < table->rows->len; row++) {
        for (const struct table_column *column = columns; column->key; column++)
            add_to_grid(grid, find_cell(table, row, column->key), column,
                        row_at(table, row)->is_total ? STYLE_HEADING : column->style);
    }
    grid_write(grid, out);
}

static void add_to_page(struct page *page, struct cell cell)
{
    if (cell.type == CELL_TEXT)
        page_name(page, NULL, cell.text);
    else if (cell.type == CELL_TIME)
        emit_uint(page->data, NULL, cell.number);
    else
        emit_cell(&cell, NULL, page->data);
}

void table_write_html(const struct table *table, const struct table_column *columns,
                      struct page_table look, struct page *page)
{
    g_autofree struct quantity *quantities = g_new0(struct quantity, count_columns(columns) + 1);
    for (size_t i = 0; columns[i].key; i++) {
        quantities[i] = (struct quantity){columns[i].heading, columns[i].unit, false};
        for (guint row = 0; row < table->rows->len; row++)
            quantities[i].estimated |= find_cell(table, row, columns[i].key).estimated;
    }
    look.columns = quantities;
    page_section_begin(page, look.title, NULL);
    page_table_begin(page, &look);
    for (guint row = 0; row < table->rows->len; row++) {
        emit_list_begin(page->data, NULL);
        for (const struct table_column *column = columns; column->key; column++)
            add_to_page(page, find_cell(table, row, column->key));
        struct cell details = find_cell(table, row, TABLE_DETAILS);
        if (details.type == CELL_TEXT)
            emit_string(page->data, NULL, details.text);
        emit_list_end(page->data);
    }
    page_table_end(page);
    page_section_end(page);
}

void table_emit_once(struct table *table, const char *key, struct emitter *emitter)
{
    table_emit(table, key, emitter);
    table_destroy(table);
}

void table_write_once(struct table *table, const struct table_column *columns, FILE *out)
{
    fputc('\n', out);
    table_write_text(table, columns, out);
    table_destroy(table);
}
