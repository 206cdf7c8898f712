#include "recording/peak_file.h"

#include <string.h>

#include "base/file.h"
#include "recording/store.h"

/* The file is a struct peak_facts, and then one of these for each row with bytes, in order. */
struct saved_row {
    uint64_t index;
    uint64_t bytes;
};

static void write_peak(FILE *out, void *context)
{
    const struct peak *peak = context;
    fwrite(&peak->facts, sizeof(peak->facts), 1, out);
    for (uint32_t i = 0; i < peak->row_capacity; i++) {
        if (peak->rows[i])
            fwrite(&(struct saved_row){i, peak->rows[i]}, sizeof(struct saved_row), 1, out);
    }
}

struct error *peak_file_save(uint64_t id, const struct peak *peak)
{
    g_autofree char *path = store_path(id, STORE_PEAK);
    return file_replace_with(path, write_peak, (void *)peak);
}

struct peak *peak_file_load(const struct table_source *source)
{
    uint64_t max_rows = tables_geometry(source).tables[TABLE_ROWS].capacity;
    SCOPED(peak) peak = g_new0(struct peak, 1);
    size_t size;
    g_autofree char *data = store_read(
        source->id, STORE_PEAK, sizeof(peak->facts) + max_rows * sizeof(struct saved_row), &size);
    if (!data || size < sizeof(peak->facts))
        return NULL;
    memcpy(&peak->facts, data, sizeof(peak->facts));
    const struct saved_row *rows = (const void *)(data + sizeof(peak->facts));
    size_t count = (size - sizeof(peak->facts)) / sizeof(*rows);
    uint64_t last = count ? rows[count - 1].index : 0;
    if (last >= max_rows)
        return NULL;
    peak->row_capacity = (uint32_t)last + 1;
    peak->rows = g_new0(uint64_t, peak->row_capacity);
    for (size_t i = 0; i < count; i++) {
        if (rows[i].index > last)
            return NULL;
        peak->rows[rows[i].index] = rows[i].bytes;
    }
    return g_steal_pointer(&peak);
}
