#include "abi/geometry.h"

#include <glib.h>

/* Indexes have 30 bits. */
#define MAX_TABLE_SIZE (4ULL << 30)
#define CHUNK_SIZE (SHADOW_CHUNK_ENTRIES * sizeof(uint32_t))

static uint64_t whole_pages(uint64_t size)
{
    return size / PAGE_BYTES * PAGE_BYTES;
}

static uint64_t take(uint64_t *next, uint64_t size)
{
    uint64_t start = *next;
    *next += whole_pages(size + PAGE_BYTES - 1);
    return start;
}

/* For a hash table of at most `count` entries. All of one gets touched, so they are kept small. */
static uint32_t mask_within(uint64_t count)
{
    return (1U << (g_bit_storage(count) - 1)) - 1;
}

/* A power of two of items: one for each `share` bytes of the limit, up to its default. */
static struct trace_array take_array(uint64_t *next, uint64_t max_memory, uint64_t share,
                                     uint64_t item_size)
{
    uint64_t capacity = mask_within(MIN(max_memory, 256ULL << 20) / share) + 1ULL;
    return (struct trace_array){take(next, capacity * item_size), capacity};
}

static void plan_shared_traces(uint64_t *next, uint64_t max_memory, struct trace_geometry *traces)
{
    traces->tallies = take_array(next, max_memory, 4096, sizeof(struct tally));
    traces->baseline = take(next, traces->tallies.capacity * sizeof(struct tally));
    traces->labels = take_array(next, max_memory, 64, 1);
}

static void plan_private_traces(uint64_t *next, uint64_t max_memory, struct trace_geometry *traces)
{
    traces->scratch = take(next, TRACE_SCRATCH_SIZE);
    traces->buckets = take_array(next, max_memory, 16384, sizeof(uint32_t));
    traces->threads = take_array(next, max_memory, 16384, THREAD_STATE_SIZE);
    traces->descriptors = take_array(next, max_memory, 4096, DESCRIPTOR_SIZE);
    traces->connections = take_array(next, max_memory, 131072, CONNECTION_SIZE);
    traces->handles = take_array(next, max_memory, 16384, HANDLE_SIZE);
    traces->sites = take_array(next, max_memory, 16384, sizeof(uint64_t));
}

/* There is a bucket for each `bucket_share` bytes of the limit, and twice that in the filter. */
static struct block_geometry plan_blocks(uint64_t *next, uint64_t max_memory, uint64_t bucket_share)
{
    /* Each record stands for memory that is held, so they grow with the limit. */
    struct block_geometry blocks = {.records.capacity = mask_within(max_memory / 2048) + 1ULL};
    blocks.records.start = take(next, blocks.records.capacity * sizeof(struct followed_block));
    blocks.buckets = take_array(next, max_memory, bucket_share, sizeof(uint32_t));
    /* Each entry of the filter has a count and a bit. Three bytes leave room for both. */
    blocks.filter = take_array(next, max_memory, bucket_share / 2, sizeof(uint16_t) + 1);
    blocks.filter_bits = blocks.filter.start + blocks.filter.capacity * sizeof(uint16_t);
    return blocks;
}

static void plan_private_native(uint64_t *next, uint64_t max_memory, struct native_geometry *native)
{
    native->blocks = plan_blocks(next, max_memory, 16384);
    native->tally_buckets = take_array(next, max_memory, 16384, sizeof(uint32_t));
    native->streams = take_array(next, max_memory, 32768, NATIVE_STREAM_SIZE);
    native->rules = take_array(next, max_memory, 32768, NATIVE_RULE_SIZE);
    native->workspaces = take_array(next, max_memory, 1U << 20, NATIVE_WORKSPACE_SIZE);
}

static void plan_headers(uint64_t *next, uint64_t max_memory, struct agent_geometry *geometry)
{
    geometry->shared = take(next, sizeof(struct agent_shared));
    geometry->traces.header = take(next, sizeof(struct trace_header));
    if (max_memory < NATIVE_MAX_MEMORY_FLOOR)
        return;
    geometry->native.header = take(next, sizeof(struct native_header));
    geometry->native.modules =
        take_array(next, MAX(max_memory, 64U << 20), 131072, sizeof(struct native_module));
}

/* The size of a table with FIXED_SHARES, for which its hash buckets are always made. */
static uint64_t usual_size(uint64_t max_memory, enum table_id id)
{
    static const unsigned percent[TABLE_COUNT] = {
        [TABLE_ROWS] = 45, [TABLE_NODES] = 30, [TABLE_FRAMES] = 15, [TABLE_TEXT] = 10};
    return whole_pages(max_memory / 4 / 100 * percent[id]);
}

static void plan_shared_objects(uint64_t *next, uint64_t max_memory,
                                struct agent_geometry *geometry)
{
    for (int id = 0; id < TABLE_COUNT; id++) {
        uint64_t size = max_memory & FIXED_SHARES ? usual_size(max_memory, id)
                                                  : whole_pages(MIN(max_memory, MAX_TABLE_SIZE));
        geometry->tables[id].records = take(next, size);
        geometry->tables[id].capacity = (uint32_t)(size / table_unit_cost(id));
    }
    const struct table_geometry *rows = &geometry->tables[TABLE_ROWS];
    geometry->row_sums = rows->records + rows->capacity * sizeof(struct agent_row);
    geometry->buffers.tallies = take_array(next, max_memory, 2048, sizeof(struct buffer_tally));
    geometry->exit_counts =
        take(next, geometry->tables[TABLE_ROWS].capacity * sizeof(struct row_count));
    geometry->stores.holders = take_array(next, max_memory, 2048, sizeof(struct store_holder));
    geometry->stores.sites = take_array(next, max_memory, 1024, sizeof(struct store_site));
    geometry->stores.young = take_array(next, max_memory, 4096, sizeof(uint64_t));
    if (max_memory >= NATIVE_MAX_MEMORY_FLOOR)
        geometry->native.tallies = take_array(next, max_memory, 2048, sizeof(struct native_tally));
}

static void plan_caches(uint64_t *next, uint64_t max_memory, struct agent_geometry *geometry)
{
    static const unsigned units_a_bucket[TABLE_COUNT] = {
        [TABLE_ROWS] = 8, [TABLE_NODES] = 8, [TABLE_FRAMES] = 4, [TABLE_TEXT] = 32};
    geometry->scratch = take(next, AGENT_SCRATCH_SIZE);
    for (int id = 0; id < TABLE_COUNT; id++) {
        struct table_geometry *table = &geometry->tables[id];
        table->bucket_mask =
            mask_within(usual_size(max_memory, id) / table_unit_cost(id) / units_a_bucket[id]);
        table->buckets = take(next, (table->bucket_mask + 1ULL) * sizeof(uint32_t));
    }
    geometry->stores.holder_buckets = take_array(next, max_memory, 16384, sizeof(uint32_t));
    geometry->stores.site_buckets = take_array(next, max_memory, 16384, sizeof(uint32_t));
    geometry->cache_mask = mask_within(MIN(max_memory / 16 / CACHE_ENTRY_SIZE, 1U << 15));
    geometry->cache = take(next, (geometry->cache_mask + 2ULL) * CACHE_ENTRY_SIZE);
    geometry->cache_index = take(next, (geometry->cache_mask + 1ULL) * sizeof(uint32_t));
    geometry->cached_mask = geometry->cache_mask * 2 + 1;
    geometry->cached_addresses = take(next, (geometry->cached_mask + 1ULL) * sizeof(uint64_t));
    geometry->lane_capacity = (uint32_t)MIN(max_memory / 16 / LANE_MEMORY_SIZE, LANE_SHARED);
    geometry->lane_memory = take(next, (uint64_t)geometry->lane_capacity * LANE_MEMORY_SIZE);
}

static void plan_shadow(uint64_t *next, uint64_t size, struct agent_geometry *geometry)
{
    uint64_t end = *next + size;
    geometry->directory_mask = mask_within(size / CHUNK_SIZE * 4);
    geometry->directory = take(next, (geometry->directory_mask + 1ULL) * sizeof(uint64_t));
    geometry->chunk_capacity = (uint32_t)((end - *next) / CHUNK_SIZE);
    geometry->chunks = take(next, end - *next);
}

bool max_memory_is_valid(uint64_t max_memory)
{
    return max_memory >= MAX_MEMORY_FLOOR && max_memory <= (MAX_MEMORY_CEILING | FIXED_SHARES);
}

struct tables_plan tables_plan(uint64_t max_memory, uint64_t base)
{
    struct tables_plan plan = {0};
    struct agent_geometry *geometry = &plan.geometry;
    uint64_t next = base;
    plan_headers(&next, max_memory, geometry);
    plan.objects.shared.start = next;
    plan_shared_objects(&next, max_memory, geometry);
    plan.objects.shared.end = plan.traces.shared.start = next;
    plan_shared_traces(&next, max_memory, &geometry->traces);
    plan.traces.shared.end = plan.traces.private.start = next;
    plan.shared_size = next - base;

    plan_private_traces(&next, max_memory, &geometry->traces);
    plan.traces.private.end = plan.objects.private.start = next;
    if (max_memory >= NATIVE_MAX_MEMORY_FLOOR)
        plan_private_native(&next, max_memory, &geometry->native);
    geometry->buffers.blocks = plan_blocks(&next, max_memory, 65536);
    plan_caches(&next, max_memory, geometry);
    uint64_t taken = max_memory & FIXED_SHARES ? next - base : 0;
    plan_shadow(&next, whole_pages(max_memory) - AREA_SIZE - taken, geometry);
    plan.objects.private.end = next;
    plan.size = next - base;
    return plan;
}

struct agent_budget tables_budget(uint64_t max_memory, uint32_t tracers)
{
    struct tables_plan plan = tables_plan(max_memory, 0);
    const struct agent_geometry *geometry = &plan.geometry;
    /* The last page of each growing table is partly unused. */
    uint64_t fixed = AREA_SIZE + plan.objects.shared.start + geometry->chunks -
                     geometry->buffers.blocks.buckets.start + TRACE_SCRATCH_SIZE +
                     (TABLE_COUNT + 4ULL) * PAGE_BYTES +
                     geometry->stores.young.capacity * sizeof(uint64_t);
    if (tracers & TRACERS_OF_ALL_MODULES)
        fixed += plan.traces.private.end - plan.traces.shared.start;
    if (tracers & TRACER_NATIVE)
        fixed += geometry->buffers.blocks.records.start - plan.objects.private.start +
                 geometry->native.tallies.capacity * sizeof(struct native_tally);
    uint64_t limit = whole_pages(max_memory) - fixed;
    return (struct agent_budget){.limit = limit, .full_limit = limit, .fixed = fixed};
}
