#include "tables/rows.h"

#include <glib.h>

#define ROWS_A_READ 1024U

struct error *rows_visit_range(const struct table_source *source, uint32_t first, uint32_t end,
                               agent_row_fn *visit, void *context)
{
    struct agent_geometry geometry = tables_geometry(source);
    uint64_t records = geometry.tables[TABLE_ROWS].records;
    g_autofree struct agent_row *rows = g_new(struct agent_row, ROWS_A_READ);
    g_autofree struct row_sums *sums = g_new(struct row_sums, ROWS_A_READ);
    while (first < end) {
        uint32_t count = MIN(end - first, ROWS_A_READ);
        /* A row is counted in only once its key is written, so the sums are read first. */
        TRY(tables_read(source, geometry.row_sums + first * sizeof(*sums), sums,
                        count * sizeof(*sums)));
        TRY(tables_read(source, records + first * sizeof(*rows), rows, count * sizeof(*rows)));
        for (uint32_t i = 0; i < count; i++)
            visit(context, first + i, &rows[i], sums[i]);
        first += count;
    }
    return NULL;
}

struct window_filter {
    uint32_t epoch;
    agent_row_fn *visit;
    void *context;
};

static void visit_if_in_window(void *context, uint32_t index, const struct agent_row *row,
                               struct row_sums sums)
{
    const struct window_filter *filter = context;
    if (row->epoch == filter->epoch)
        filter->visit(filter->context, index, row, sums);
}

struct error *rows_visit(const struct table_source *source, const struct agent_shared *header,
                         agent_row_fn *visit, void *context)
{
    if (header->used[TABLE_ROWS] >= tables_geometry(source).tables[TABLE_ROWS].capacity)
        return tables_damaged_error();
    struct window_filter filter = {header->window.epoch, visit, context};
    return rows_visit_range(source, 1, header->used[TABLE_ROWS] + 1, visit_if_in_window, &filter);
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
