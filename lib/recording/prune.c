#include "recording/prune.h"

#include <inttypes.h>
#include <string.h>

#include "base/log.h"
#include "inject/install.h"
#include "inject/wipe.h"
#include "process/memory.h"
#include "process/room.h"
#include "recording/peak_file.h"
#include "recording/reset.h"
#include "tables/pruned.h"

/* Rows, stacks and names may take this part of --max-memory, and a prune leaves half of that. */
#define PART_OF_MAX_MEMORY 64
#define MIN_SIZE (64U << 10)
/* A prune takes up to this many times what it reads. */
#define MEMORY_FACTOR 6

struct prune {
    struct live *live;
    struct agent_geometry geometry;
    GArray *records; /* struct sparse_record */
    GArray *blocks;  /* struct followed_block */
    struct pruned *pruned;
    struct agent_shared old;
    uint64_t room; /* memprof's own */
};

static void prune_clear(struct prune *prune)
{
    g_clear_pointer(&prune->records, g_array_unref);
    g_clear_pointer(&prune->blocks, g_array_unref);
    g_clear_pointer(&prune->pruned, pruned_destroy);
}

static uint64_t size_limit(const struct live *live, const struct agent_shared *header)
{
    uint64_t usual = live->source.max_memory / PART_OF_MAX_MEMORY;
    return MAX(MIN(usual, header->budget.limit / 2), MIN_SIZE);
}

bool recording_needs_pruning(const struct live *live, const struct agent_shared *header,
                             uint64_t size_after_last)
{
    /* What is retained can fill the tables by itself, and then they must be let grow. */
    return tables_shared_bytes(header) > MAX(size_limit(live, header), size_after_last * 3 / 2);
}

static uint64_t followed_bytes(const struct agent_shared *header)
{
    return header->buffers.tallies_used * sizeof(struct buffer_tally) +
           header->buffers.blocks_used * sizeof(struct followed_block) +
           header->chunks_used * sizeof(struct sparse_record);
}

static struct error *read_array(const struct process *process, struct trace_array place,
                                uint32_t used, guint item_size, GArray **array)
{
    if (used >= place.capacity)
        return tables_damaged_error();
    *array = g_array_set_size(g_array_new(FALSE, FALSE, item_size), used + 1);
    return process_read(process, place.start, (*array)->data, (size_t)(*array)->len * item_size);
}

static struct error *write_array(const struct prune *prune, uint64_t address, GArray *array)
{
    return process_write(prune->live->process, address, array->data,
                         (size_t)array->len * g_array_get_element_size(array));
}

static struct error *read_followed(struct prune *prune, const struct agent_shared *header)
{
    const struct process *process = prune->live->process;
    struct trace_array records = {prune->geometry.chunks,
                                  shadow_capacity(&prune->geometry, sizeof(struct sparse_record))};
    TRY(read_array(process, records, header->chunks_used, sizeof(struct sparse_record),
                   &prune->records));
    return read_array(process, prune->geometry.buffers.blocks.records, header->buffers.blocks_used,
                      sizeof(struct followed_block), &prune->blocks);
}

/* Points the objects and buffers at their new rows, or without `pruned` at none. */
static struct error *write_followed(const struct prune *prune, const struct pruned *pruned)
{
    g_autoptr(GArray) records = g_array_copy(prune->records);
    g_autoptr(GArray) blocks = g_array_copy(prune->blocks);
    for (guint i = 0; i < records->len; i++) {
        uint32_t *entry = &g_array_index(records, struct sparse_record, i).entry;
        if (pruned && *entry == (SHADOW_DROPPED | prune->old.window.epoch))
            *entry = SHADOW_DROPPED | pruned->header.window.epoch;
        else
            *entry = pruned ? pruned_index(pruned->new_rows, *entry) : 0;
    }
    for (guint i = 0; i < blocks->len; i++) {
        uint32_t *tally = &g_array_index(blocks, struct followed_block, i).tally;
        *tally = pruned ? pruned_index(pruned->new_tallies, *tally) : 0;
    }
    TRY(write_array(prune, prune->geometry.chunks, records));
    return write_array(prune, prune->geometry.buffers.blocks.records.start, blocks);
}

static GHashTable *needed_rows(const struct prune *prune)
{
    GHashTable *needed = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < prune->records->len; i++) {
        const struct sparse_record *record =
            &g_array_index(prune->records, struct sparse_record, i);
        /* A dead object keeps its record until the slot is reused, but a free slot has no flags. */
        if (record->entry && process_word(prune->live->process, record->object))
            g_hash_table_add(needed, GUINT_TO_POINTER(record->entry));
    }
    const struct peak *peak = prune->live->peak;
    for (uint32_t row = 0; peak && row < peak->row_capacity; row++) {
        if (peak->rows[row])
            g_hash_table_add(needed, GUINT_TO_POINTER(row));
    }
    return needed;
}

static struct error *plan_held(void *context)
{
    struct prune *prune = context;
    const struct agent_shared *old = &prune->old;
    TRY(tables_read_header(&prune->live->source, &prune->old));
    uint64_t bytes = tables_shared_bytes(old) + followed_bytes(old);
    if (bytes * MEMORY_FACTOR > prune->room)
        return error_create("memprof has too little memory to read %" PRIu64 " MiB of tables",
                            bytes >> 20);
    if (old->stores.holders >= prune->geometry.stores.holders.capacity ||
        old->stores.sites >= prune->geometry.stores.sites.capacity)
        return tables_damaged_error();
    TRY(read_followed(prune, old));
    g_autoptr(GHashTable) needed = needed_rows(prune);
    struct pruning pruning = {needed, size_limit(prune->live, old) / 2, random_epoch()};
    return pruned_create(&prune->live->source, &pruning, &prune->pruned);
}

/* The agent takes unused records to be zeros. Pages that it never touched stay so. */
static struct error *zero(const struct prune *prune, uint64_t start, uint64_t size)
{
    static const uint8_t zeros[PAGE_BYTES];
    uint8_t page[PAGE_BYTES];
    for (uint64_t at = 0; at < size; at += sizeof(page)) {
        size_t count = MIN(size - at, sizeof(page));
        TRY(process_read(prune->live->process, start + at, page, count));
        if (memcmp(page, zeros, count) != 0)
            TRY(process_write(prune->live->process, start + at, zeros, count));
    }
    return NULL;
}

/* The agent's caches need no emptying, since they are tied to the epoch. */
static struct error *empty_tables(const struct prune *prune)
{
    const struct agent_shared *old = &prune->old;
    const struct agent_geometry *geometry = &prune->geometry;
    const struct store_geometry *stores = &geometry->stores;
    for (int id = 0; id < TABLE_COUNT; id++) {
        const struct table_geometry *table = &geometry->tables[id];
        TRY(zero(prune, table->buckets, (table->bucket_mask + 1ULL) * sizeof(uint32_t)));
        TRY(zero(prune, table->records, (old->used[id] + 1ULL) * table_unit_size(id)));
    }
    TRY(zero(prune, geometry->row_sums, (old->used[TABLE_ROWS] + 1ULL) * sizeof(struct row_sums)));
    TRY(zero(prune, geometry->buffers.tallies.start,
             (old->buffers.tallies_used + 1ULL) * sizeof(struct buffer_tally)));
    TRY(zero(prune, stores->holder_buckets.start,
             stores->holder_buckets.capacity * sizeof(uint32_t)));
    TRY(zero(prune, stores->site_buckets.start, stores->site_buckets.capacity * sizeof(uint32_t)));
    TRY(zero(prune, stores->holders.start,
             (old->stores.holders + 1ULL) * sizeof(struct store_holder)));
    return zero(prune, stores->sites.start, (old->stores.sites + 1ULL) * sizeof(struct store_site));
}

/* From its first write until its last, the recording counts as reset. */
static struct error *write_held(void *context)
{
    const struct prune *prune = context;
    const struct process *process = prune->live->process;
    struct pruned *pruned = prune->pruned;
    TRY(recording_start_window(prune->live, true));
    TRY(write_followed(prune, NULL));
    TRY(empty_tables(prune));
    for (int id = 0; id < TABLE_COUNT; id++)
        TRY(process_write(process, prune->geometry.tables[id].records, pruned->tables[id]->data,
                          pruned->tables[id]->len));
    TRY(write_array(prune, prune->geometry.row_sums, pruned->sums));
    TRY(write_array(prune, prune->geometry.buffers.tallies.start, pruned->tallies));
    TRY(write_followed(prune, pruned));

    struct agent_shared *header = &pruned->header;
    header->budget.refused_at = 0;
    header->budget.pruned_at = tables_shared_bytes(&prune->old);
    header->budget.used = tables_shared_bytes(header) + followed_bytes(header);
    header->window.is_for_prune = false;
    header->newborn = (struct agent_newborn){0};
    header->stores = (struct store_counts){0};
    return process_write(process, prune->geometry.shared, header,
                         offsetof(struct agent_shared, lanes));
}

static void move_peak(const struct prune *prune, struct peak *peak)
{
    const struct pruned *pruned = prune->pruned;
    uint64_t *rows = g_new0(uint64_t, pruned->sums->len);
    for (uint32_t row = 0; row < peak->row_capacity; row++)
        rows[pruned_index(pruned->new_rows, row)] += peak->rows[row];
    g_free(peak->rows);
    peak->rows = rows;
    peak->row_capacity = pruned->sums->len;
    peak->facts.epoch = pruned->header.window.epoch;
    log_if_error(peak_file_save(prune->live->source.id, peak), "saving the peak");
}

struct error *recording_prune(struct live *live, uint64_t *size)
{
    struct agent_control control;
    TRY(process_read(live->process, live->area.address + AREA_CONTROL, &control, sizeof(control)));
    /* The tables of tracers and of stores refer to rows and frames too. */
    if (live_state(live) != LIVE_RECORDING || !shadow_is_sparse(control.sample) ||
        control.stores.first_patch || control.tracing.on & ~(TRACER_BUFFERS | TRACER_PEAK_CLOCK))
        return error_of_kind(ERROR_AGAIN, "the tables are in other use");

    __attribute__((cleanup(prune_clear))) struct prune prune = {
        .live = live, .geometry = area_geometry(&live->area), .room = process_room(NULL).bytes};
    TRY(inject_rewrite(live->process,
                       (struct rewrite){live->area.address, plan_held, write_held, &prune}));
    if (live->peak && live->peak->facts.epoch == prune.old.window.epoch)
        move_peak(&prune, live->peak);
    *size = tables_shared_bytes(&prune.pruned->header);
    log_debug("pruned the tables of process %d from %" PRIu64 " to %" PRIu64 " KiB",
              live->process->pid, prune.pruned->header.budget.pruned_at >> 10, *size >> 10);
    return NULL;
}
