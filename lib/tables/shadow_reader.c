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
};

struct shadow_reader *shadow_reader_create(const struct process *process, const struct area *area)
{
    struct shadow_reader *reader = g_new0(struct shadow_reader, 1);
    reader->process = process;
    reader->geometry = area_geometry(area);
    reader->smallest_slot = area->control.config.vm.objects.slots.smallest;
    reader->chunk_bytes = shadow_chunk_entries(reader->smallest_slot) * sizeof(uint32_t);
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

uint32_t shadow_reader_entry(struct shadow_reader *reader, uint64_t slot)
{
    uint64_t granule = slot >> SHADOW_GRANULE_BITS;
    if (reader->granule != granule + 1) {
        reader->granule = granule + 1;
        uint64_t chunk = find_chunk(reader, granule);
        if (!chunk || !process_peek(reader->process, chunk, reader->chunk, reader->chunk_bytes))
            memset(reader->chunk, 0, reader->chunk_bytes);
    }
    return reader->chunk[shadow_index_in_chunk(slot, reader->smallest_slot)];
}
