#include "tables/shadow_reader.h"

#include <string.h>

#include "process/memory.h"

#define DIRECTORY_BLOCK 512

struct shadow_reader {
    const struct process *process;
    struct agent_geometry geometry;
    uint32_t smallest_slot;
    size_t chunk_bytes;
    uint32_t block_number; /* plus one */
    uint64_t granule;      /* of the chunk, plus one */
    uint64_t block[DIRECTORY_BLOCK];
    uint32_t chunk[SHADOW_MAX_CHUNK_ENTRIES];
    bool is_sparse;
};

struct shadow_reader *shadow_reader_create(const struct process *process, const struct area *area)
{
    struct shadow_reader *reader = g_new0(struct shadow_reader, 1);
    reader->process = process;
    reader->geometry = area_geometry(area);
    reader->smallest_slot = area->control.config.vm.objects.slots.smallest;
    reader->chunk_bytes = shadow_chunk_entries(reader->smallest_slot) * sizeof(uint32_t);
    reader->is_sparse = shadow_is_sparse(area->control.sample);
    return reader;
}

void shadow_reader_destroy(struct shadow_reader *reader)
{
    g_free(reader);
}

static uint64_t directory_entry(struct shadow_reader *reader, uint32_t index)
{
    uint32_t number = index / DIRECTORY_BLOCK;
    if (reader->block_number != number + 1) {
        reader->block_number = number + 1;
        if (!process_peek(reader->process,
                          reader->geometry.directory + number * sizeof(reader->block),
                          reader->block, sizeof(reader->block)))
            memset(reader->block, 0, sizeof(reader->block));
    }
    return reader->block[index % DIRECTORY_BLOCK];
}

/* The address of the granule's chunk, or 0. */
static uint64_t find_chunk(struct shadow_reader *reader, uint64_t granule)
{
    for (uint32_t attempt = 0; attempt < SHADOW_PROBES; attempt++) {
        uint64_t entry = directory_entry(
            reader, shadow_probe(granule, attempt, reader->geometry.directory_mask));
        uint64_t chunk = shadow_chunk_of(entry);
        if (!entry)
            break;
        if (entry >> SHADOW_CHUNK_BITS == granule)
            return reader->geometry.chunks + chunk * reader->chunk_bytes;
    }
    return 0;
}

static uint32_t word_in_directory(struct shadow_reader *reader, uint64_t offset)
{
    uint64_t pair = directory_entry(reader, (uint32_t)(offset / sizeof(pair)));
    return (uint32_t)(pair >> offset % sizeof(pair) * 8);
}

/* Spreads the granule's records out as a dense chunk has them. */
static void read_chain(struct shadow_reader *reader, uint64_t granule)
{
    const struct agent_geometry *geometry = &reader->geometry;
    uint32_t index = word_in_directory(
        reader, sparse_head_offset(granule << SHADOW_GRANULE_BITS, geometry->directory_mask));
    struct sparse_record record;
    for (uint32_t steps = 0;
         index && steps < SPARSE_MAX_STEPS &&
         process_peek(reader->process, geometry->chunks + index * sizeof(record), &record,
                      sizeof(record));
         steps++, index = record.next) {
        if (record.object >> SHADOW_GRANULE_BITS == granule)
            reader->chunk[shadow_index_in_chunk(record.object, reader->smallest_slot)] =
                record.entry;
    }
}

static void read_granule(struct shadow_reader *reader, uint64_t granule)
{
    uint64_t chunk = reader->is_sparse ? 0 : find_chunk(reader, granule);
    if (!chunk || !process_peek(reader->process, chunk, reader->chunk, reader->chunk_bytes))
        memset(reader->chunk, 0, reader->chunk_bytes);
    if (reader->is_sparse)
        read_chain(reader, granule);
}

uint32_t shadow_reader_entry(struct shadow_reader *reader, uint64_t slot)
{
    uint64_t granule = slot >> SHADOW_GRANULE_BITS;
    if (reader->granule != granule + 1) {
        reader->granule = granule + 1;
        read_granule(reader, granule);
    }
    return reader->chunk[shadow_index_in_chunk(slot, reader->smallest_slot)];
}
