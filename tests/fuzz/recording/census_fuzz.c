/* Edits a heap of one page, the shadow, and what the agent says of the heap's layout. */
#include "../support.h"
#include "abi/geometry.h"
#include "tables/census.h"

enum {
    LIST = 0x100,
    PAGES = 0x200,
    HEADER = 0x300,
    PAGE_SIZE = 0x4000,
    BODY = PAGE_SIZE,
    SLOTS = (PAGE_SIZE - 8) / 40,
    TABLES = 0x10000,
    EPOCH = 3,
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree struct area *area = g_new0(struct area, 1);
    area->undo_log = (struct undo_log){.max_memory = MAX_MEMORY_FLOOR, .tables = TABLES};
    area->control.learned.heap = (struct heap_layout){.list = LIST,
                                                      .slots = {40, 40},
                                                      .page_start = 8,
                                                      .page_slot_count = 2,
                                                      .page_size = PAGE_SIZE};
    uint64_t list[] = {PAGES, 1};
    uint64_t pages[] = {HEADER, HEADER, HEADER};
    uint64_t header[] = {SLOTS << 16 | 40, BODY + 8};
    uint64_t body[] = {HEADER, T_CLASS, 0, 0, 0, 0, T_MODULE};
    uint64_t granule = BODY >> SHADOW_GRANULE_BITS;
    uint64_t directory_entry = granule << SHADOW_CHUNK_BITS | 1;
    uint32_t chunk[] = {2, SHADOW_DROPPED | EPOCH};
    uint32_t first_record = 2;
    struct sparse_record records[] = {{0}, {0, chunk[0], BODY + 8}, {1, chunk[1], BODY + 48}};

    struct tables_plan plan = tables_plan(MAX_MEMORY_FLOOR, TABLES);
    uint64_t chain =
        plan.geometry.directory + sparse_head_offset(BODY, plan.geometry.directory_mask);
    struct part parts[] = {
        PART(0, area->control.learned.heap),
        PART(LIST, list),
        PART(PAGES, pages),
        PART(HEADER, header),
        PART(BODY, body),
        PART(plan.geometry.directory + granule * sizeof(directory_entry), directory_entry),
        PART(plan.geometry.chunks + sizeof(uint32_t[SHADOW_CHUNK_ENTRIES]), chunk),
        PART(chain, first_record),
        PART(plan.geometry.chunks, records)};
    parts_edit(parts, G_N_ELEMENTS(parts), data, size);
    SCOPED(process) process = process_of_parts(parts, G_N_ELEMENTS(parts), TABLES + plan.size);

    for (uint32_t sample = 1; sample <= SPARSE_SHADOW_SAMPLE; sample *= SPARSE_SHADOW_SAMPLE) {
        area->control.sample = sample;
        SCOPED(census) census = census_take(process, area, EPOCH);
        require(size > 0 ||
                (census && census->rows[0].retained == 1 && census->rows[2].retained == 1));
    }
    return 0;
}
