#include "snapshot/sites.h"

static struct error *note_row(struct heap *heap, uint32_t site, const struct table_source *source,
                              uint32_t index)
{
    struct agent_row row;
    TRY(tables_read_row(source, index, &row));
    struct heap_site *noted = &g_array_index(heap->sites, struct heap_site, site);
    if (site) {
        noted->row = index;
        noted->origin = row.site;
        noted->stack = row.stack < STACK_EMPTY ? row.stack : 0;
    }
    return NULL;
}

struct error *sites_from_rows(struct snapshot *snapshot, const struct live *live)
{
    struct heap *heap = snapshot->heap;
    struct agent_shared header;
    TRY(tables_read_header(&live->source, &header));
    /* At the last check, each Ractor that was not yet known may have been on its way to the hook.
     */
    int64_t in_flight = header.parallel ? LANE_COUNT : 0;
    snapshot->unseen =
        header.totals.vm_surplus > in_flight ? (uint64_t)header.totals.vm_surplus : 0;
    SCOPED(process_profile) rows = NULL;
    TRY(tables_name_rows(&live->source, &rows));
    snapshot->sample = rows->sample;
    g_autofree uint32_t *sites = g_new0(uint32_t, rows->rows->len);
    uint32_t dropped = heap_add_site(heap, UNATTRIBUTED, 0);
    for (uint32_t i = 1; i < heap->first_root; i++) {
        struct heap_object *object = heap_at(heap, i);
        uint32_t index = object->site;
        /* A store would make the page dirty, and it may be on disk. */
        if (!index)
            continue;
        if (index < rows->rows->len && !sites[index]) {
            const struct profile_row *row = &g_array_index(rows->rows, struct profile_row, index);
            const char *file = row->file ? process_profile_name(rows, row->file) : NO_RUBY_FRAME;
            sites[index] = heap_add_site(heap, file, row->line);
            TRY(note_row(heap, sites[index], &live->source, index));
        }
        snapshot->unattributed += index >= rows->rows->len;
        object->site = (index < rows->rows->len ? sites[index] : dropped) & HEAP_MAX_SITES;
    }
    return NULL;
}

struct census *census_from_rows(const struct heap *heap, const struct live *live, uint32_t epoch)
{
    struct census *census = g_new0(struct census, 1);
    census->epoch = epoch;
    uint32_t max_rows = tables_geometry(&live->source).tables[TABLE_ROWS].capacity;
    census->row_capacity = 1;
    for (uint32_t i = 1; i < heap->first_root; i++) {
        uint32_t row = heap_at(heap, i)->site;
        if (row < max_rows)
            census->row_capacity = MAX(census->row_capacity, row + 1);
    }
    census->rows = g_new0(struct row_count, census->row_capacity);
    census->after_gc = census->has_bytes = census->has_survivors = true;
    for (uint32_t i = 1; i < heap->first_root; i++) {
        const struct heap_object *object = heap_at(heap, i);
        uint32_t row = object->site < census->row_capacity ? object->site : 0;
        if (!object->site)
            continue;
        struct row_count *count = &census->rows[row];
        count->survivors = ++count->retained;
        count->survivor_bytes = count->bytes += object->bytes;
    }
    census_name_newborn(census, live->process, &live->area);
    return census;
}
