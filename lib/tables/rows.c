#include "tables/rows.h"

#include <glib.h>

#define ROWS_A_READ 1024U

struct error *rows_visit(const struct table_source *source, const struct agent_shared *header,
                         agent_row_fn *visit, void *context)
{
    struct table_geometry table = tables_geometry(source).tables[TABLE_ROWS];
    if (header->used[TABLE_ROWS] >= table.capacity)
        return tables_damaged_error();
    uint32_t end = header->used[TABLE_ROWS] + 1;
    g_autofree struct agent_row *rows = g_new(struct agent_row, ROWS_A_READ);
    for (uint32_t first = 1; first < end; first += ROWS_A_READ) {
        uint32_t count = MIN(end - first, ROWS_A_READ);
        TRY(tables_read(source, table.records + first * sizeof(*rows), rows,
                        count * sizeof(*rows)));
        for (uint32_t i = 0; i < count; i++) {
            if (rows[i].epoch == header->window.epoch)
                visit(context, first + i, &rows[i]);
        }
    }
    return NULL;
}

uint32_t rows_first_in_window(const struct table_source *source)
{
    struct table_geometry table = tables_geometry(source).tables[TABLE_ROWS];
    struct agent_shared header;
    if (!succeeded(tables_read_header(source, &header)) ||
        header.used[TABLE_ROWS] >= table.capacity)
        return 0;
    /* Rows are only appended, and the last may still be unwritten. */
    uint32_t low = 1, high = header.used[TABLE_ROWS];
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        struct agent_row row;
        if (!succeeded(
                tables_read(source, table.records + middle * sizeof(row), &row, sizeof(row))))
            return 0;
        if (row.site && row.epoch != header.window.epoch)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}
