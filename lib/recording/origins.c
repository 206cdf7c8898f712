#include "recording/origins.h"

#include "process/memory.h"

struct error *origin_of_object(const struct live *live, uint64_t slot,
                               struct process_profile **origin)
{
    return tables_to_origin(&live->source, census_row_of(live->process, &live->area, slot), 0,
                            origin);
}

struct error *origin_of_block(const struct live *live, uint64_t address, uint64_t *block,
                              uint64_t *size, struct process_profile **origin)
{
    struct native_geometry geometry = tables_geometry(&live->source).native;
    struct native_header header = {0};
    if (geometry.blocks.records.capacity)
        TRY(process_read(live->process, geometry.header, &header, sizeof(header)));
    size_t count =
        header.interval ? MIN(header.blocks_used + 1ULL, geometry.blocks.records.capacity) : 0;
    g_autofree struct followed_block *blocks = g_new(struct followed_block, count);
    TRY(process_read(live->process, geometry.blocks.records.start, blocks,
                     count * sizeof(*blocks)));

    uint32_t tally = 0;
    for (size_t i = 1; i < count && !tally; i++) {
        uint64_t start = blocks[i].address & ~(uint64_t)BLOCK_MAPPED;
        if (start > BLOCK_BUSY && address - start < blocks[i].size) {
            tally = blocks[i].tally;
            *block = start;
            *size = blocks[i].size;
        }
    }
    return tables_to_origin(&live->source, 0, tally, origin);
}
