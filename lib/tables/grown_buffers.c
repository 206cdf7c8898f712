#include "tables/grown_buffers.h"

#include "base/log.h"
#include "process/memory.h"
#include "tables/buffers.h"

struct grown_buffers {
    GHashTable *by_address;
};

static void add_blocks(GHashTable *by_address, const struct followed_block *blocks, size_t count,
                       const GArray *tallies)
{
    for (size_t i = 1; i < count; i++) {
        const struct followed_block *block = &blocks[i];
        if (block->address <= BLOCK_BUSY || block->size < LARGE_BUFFER_SIZE || !block->tally ||
            block->tally >= tallies->len)
            continue;
        struct grown_buffer buffer = {g_array_index(tallies, struct buffer_tally, block->tally).row,
                                      MIN(block->weight, block->size)};
        g_hash_table_insert(by_address, (void *)block->address, g_memdup2(&buffer, sizeof(buffer)));
    }
}

struct grown_buffers *grown_buffers_read(const struct process *process,
                                         const struct table_source *source)
{
    struct trace_array records = tables_geometry(source).buffers.blocks.records;
    struct buffers_copy copy = {0};
    g_autoptr(GHashTable) by_address = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    if (log_if_error(buffers_read(source, &copy), "reading the followed buffers")) {
        size_t count = MIN(copy.totals.blocks_used + 1ULL, records.capacity);
        g_autofree struct followed_block *blocks = g_new(struct followed_block, count);
        if (process_peek(process, records.start, blocks, count * sizeof(*blocks)))
            add_blocks(by_address, blocks, count, copy.tallies);
    }
    buffers_copy_clear(&copy);
    if (!g_hash_table_size(by_address))
        return NULL;
    struct grown_buffers *buffers = g_new(struct grown_buffers, 1);
    buffers->by_address = g_steal_pointer(&by_address);
    return buffers;
}

void grown_buffers_destroy(struct grown_buffers *buffers)
{
    g_hash_table_unref(buffers->by_address);
    g_free(buffers);
}

const struct grown_buffer *grown_buffers_find(const struct grown_buffers *buffers, uint64_t address)
{
    return g_hash_table_lookup(buffers->by_address, (void *)address);
}
