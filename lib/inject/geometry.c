#include "inject/geometry.h"

#include "arch.h"

/* It bounds what a target that scribbles on it can make memprof read. */
#define LARGEST_SHARED (512ULL << 20)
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
    traces->header = take(next, sizeof(struct trace_header));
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
    traces->conversations = take_array(next, max_memory, 131072, CONVERSATION_SIZE);
    traces->handles = take_array(next, max_memory, 16384, HANDLE_SIZE);
    traces->sites = take_array(next, max_memory, 16384, sizeof(uint64_t));
}

static void plan_shared_native(uint64_t *next, uint64_t max_memory, struct native_geometry *native)
{
    native->header = take(next, sizeof(struct native_header));
    native->modules =
        take_array(next, MAX(max_memory, 64U << 20), 131072, sizeof(struct native_module));
    native->tallies = take_array(next, max_memory, 2048, sizeof(struct native_tally));
}

static void plan_private_native(uint64_t *next, uint64_t max_memory, struct native_geometry *native)
{
    /* Each stands for up to 512 KiB that is held, so these grow with the limit. */
    native->blocks.capacity = mask_within(max_memory / 2048) + 1ULL;
    native->blocks.start = take(next, native->blocks.capacity * sizeof(struct native_block));
    native->tally_buckets = take_array(next, max_memory, 16384, sizeof(uint32_t));
    native->block_buckets = take_array(next, max_memory, 16384, sizeof(uint32_t));
    native->filter = take_array(next, max_memory, 8192, sizeof(uint16_t));
    native->streams = take_array(next, max_memory, 32768, NATIVE_STREAM_SIZE);
    native->rules = take_array(next, max_memory, 32768, NATIVE_RULE_SIZE);
    native->workspaces = take_array(next, max_memory, 1U << 20, NATIVE_WORKSPACE_SIZE);
}

struct tables_plan tables_plan(uint64_t max_memory, uint64_t base)
{
    static const unsigned percent_of_shared[TABLE_COUNT] = {
        [TABLE_ROWS] = 45, [TABLE_NODES] = 30, [TABLE_FRAMES] = 15, [TABLE_TEXT] = 10};
    static const unsigned units_a_bucket[TABLE_COUNT] = {
        [TABLE_ROWS] = 8, [TABLE_NODES] = 8, [TABLE_FRAMES] = 4, [TABLE_TEXT] = 32};

    struct tables_plan plan = {.size = whole_pages(max_memory) - AREA_SIZE};
    struct agent_geometry *geometry = &plan.geometry;
    uint64_t next = base;
    geometry->shared = take(&next, sizeof(struct agent_shared));
    for (int id = 0; id < TABLE_COUNT; id++) {
        uint64_t size =
            whole_pages(MIN(max_memory / 4, LARGEST_SHARED) / 100 * percent_of_shared[id]);
        geometry->tables[id].records = take(&next, size);
        geometry->tables[id].capacity = (uint32_t)(size / table_unit_size(id));
    }
    plan_shared_traces(&next, max_memory, &geometry->traces);
    if (max_memory >= NATIVE_LEAST_MAX_MEMORY)
        plan_shared_native(&next, max_memory, &geometry->native);
    plan.shared_size = next - base;
    if (max_memory >= NATIVE_LEAST_MAX_MEMORY)
        plan_private_native(&next, max_memory, &geometry->native);
    plan_private_traces(&next, max_memory, &geometry->traces);

    for (int id = 0; id < TABLE_COUNT; id++) {
        struct table_geometry *table = &geometry->tables[id];
        table->bucket_mask = mask_within(table->capacity / units_a_bucket[id]);
        table->buckets = take(&next, (table->bucket_mask + 1ULL) * sizeof(uint32_t));
    }
    geometry->scratch = take(&next, AGENT_SCRATCH_SIZE);
    geometry->cache_mask = mask_within(MIN(max_memory / 16 / CACHE_ENTRY_SIZE, 1U << 15));
    geometry->cache = take(&next, (geometry->cache_mask + 1ULL) * CACHE_ENTRY_SIZE);
    geometry->watched_mask = geometry->cache_mask * 2 + 1;
    geometry->watched = take(&next, (geometry->watched_mask + 1ULL) * sizeof(uint64_t));
    geometry->lane_capacity = (uint32_t)MIN(max_memory / 16 / LANE_MEMORY_SIZE, LANE_SHARED);
    geometry->lane_memory = take(&next, (uint64_t)geometry->lane_capacity * LANE_MEMORY_SIZE);

    uint64_t end = base + plan.size;
    geometry->directory_mask = mask_within((end - next) / CHUNK_SIZE * 4);
    geometry->directory = take(&next, (geometry->directory_mask + 1ULL) * sizeof(uint64_t));
    geometry->chunks = next;
    geometry->chunk_capacity = (uint32_t)((end - next) / CHUNK_SIZE);
    return plan;
}
