#include "recording/census.h"

#include <string.h>

#include "base/clock.h"
#include "inject/geometry.h"
#include "process/memory.h"
#include "ruby/heap_pages.h"
#include "ruby/ruby18_reader.h"

#define DIRECTORY_BLOCK 512
#define PATIENCE SECONDS(60)
#define ATTEMPTS 12
#define MOST_FAILURES 3

struct walk {
    const struct process *process;
    const struct ruby18_description *ruby18;
    struct heap_layout layout;
    struct agent_geometry geometry;
    struct census *census;
    uint8_t moved_destination;
    uint64_t moves_pending; /* objects that have moved without the shadow following yet */
    uint32_t block_number;  /* plus one */
    uint64_t block[DIRECTORY_BLOCK];
    uint32_t chunk[SHADOW_CHUNK_ENTRIES];
};

static uint64_t directory_entry(struct walk *walk, uint32_t index)
{
    uint32_t number = index / DIRECTORY_BLOCK;
    if (walk->block_number != number + 1) {
        walk->block_number = number + 1;
        if (!process_peek(walk->process, walk->geometry.directory + number * sizeof(walk->block),
                          walk->block, sizeof(walk->block)))
            memset(walk->block, 0, sizeof(walk->block));
    }
    return walk->block[index % DIRECTORY_BLOCK];
}

/* The address of the granule's chunk, or 0. */
static uint64_t find_chunk(struct walk *walk, uint64_t granule)
{
    for (uint32_t attempt = 0; attempt < SHADOW_PROBES; attempt++) {
        uint64_t entry =
            directory_entry(walk, shadow_probe(granule, attempt, walk->geometry.directory_mask));
        uint64_t chunk = entry & ((1U << SHADOW_CHUNK_BITS) - 1);
        if (!entry)
            break;
        if (entry >> SHADOW_CHUNK_BITS == granule)
            return walk->geometry.chunks + chunk * sizeof(walk->chunk);
    }
    return 0;
}

static void add_to_row(struct census *census, uint32_t row, int32_t change)
{
    if (row == (SHADOW_DROPPED | census->epoch))
        census->retained[0] += (uint32_t)change;
    else if (row && row < census->row_capacity)
        census->retained[row] += (uint32_t)change;
}

/* Until the compaction ends, the object's new slot has the entry of whatever died there. */
static void correct_for_move(struct walk *walk, const uint8_t *slot, uint32_t row)
{
    uint64_t destination;
    memcpy(&destination, slot + walk->moved_destination, sizeof(destination));
    uint64_t chunk = find_chunk(walk, destination >> SHADOW_GRANULE_BITS);
    uint32_t stale = 0;
    if (chunk &&
        !process_peek(walk->process, chunk + shadow_index_in_chunk(destination) * sizeof(stale),
                      &stale, sizeof(stale)))
        return;
    add_to_row(walk->census, row, 1);
    add_to_row(walk->census, stale, -1);
    walk->moves_pending += stale != row;
}

static void count_slots(void *context, const struct heap_page_copy *copy)
{
    struct walk *walk = context;
    const struct heap_page *page = &copy->slots;
    uint64_t granule = UINT64_MAX;
    bool has_chunk = false;
    for (uint64_t i = 0, slot = page->start; i < page->slot_count; i++, slot += page->slot_size) {
        const uint8_t *bytes = &copy->bytes[slot - page->start];
        bool moved = !copy->is_1_8 && (*bytes & T_MASK) == T_MOVED;
        if (!heap_slot_is_live(copy, bytes) && !moved)
            continue;
        if (granule != slot >> SHADOW_GRANULE_BITS) {
            granule = slot >> SHADOW_GRANULE_BITS;
            uint64_t chunk = find_chunk(walk, granule);
            has_chunk =
                chunk && process_peek(walk->process, chunk, walk->chunk, sizeof(walk->chunk));
        }
        uint32_t row = has_chunk ? walk->chunk[shadow_index_in_chunk(slot)] : 0;
        if (moved) {
            correct_for_move(walk, bytes, row);
        } else {
            walk->census->live_objects++;
            add_to_row(walk->census, row, 1);
        }
    }
}

static uint32_t move_sequence(const struct walk *walk)
{
    uint32_t sequence = 0;
    uint64_t address = walk->geometry.shared + offsetof(struct agent_shared, move_sequence);
    return process_peek(walk->process, address, &sequence, sizeof(sequence)) ? sequence : 0;
}

/* Whether the name is still that of the newborn is for the reader of the tables to tell. */
static void name_newborn(const struct walk *walk, struct census *census)
{
    uint64_t shared = walk->geometry.shared;
    census->newborn_number =
        process_word(walk->process, shared + offsetof(struct agent_shared, lanes[0].seen));
    VALUE object =
        process_word(walk->process, shared + offsetof(struct agent_shared, newborn.object));
    if (!object)
        return;
    SCOPED(ruby18_reader) reader = ruby18_reader_create(walk->process, walk->ruby18);
    census->newborn_class = ruby18_class_label(reader, object);
}

static struct census *count_once(struct walk *walk, uint32_t epoch)
{
    SCOPED(census) census = g_new0(struct census, 1);
    census->epoch = epoch;
    census->taken_since_boot = clock_since_boot();
    census->row_capacity = walk->geometry.tables[TABLE_ROWS].capacity;
    census->retained = g_new0(uint32_t, census->row_capacity);
    walk->census = census;
    walk->block_number = 0;
    walk->moves_pending = 0;
    if (!heap_pages_visit(walk->process, &walk->layout, count_slots, walk))
        return NULL;
    name_newborn(walk, census);
    return g_steal_pointer(&census);
}

struct census *census_take(const struct process *process, const struct area *area, uint32_t epoch)
{
    g_autofree struct walk *walk = g_new0(struct walk, 1);
    walk->process = process;
    walk->ruby18 = &area->control.config.vm.ruby18;
    walk->geometry = tables_plan(area->ledger.max_memory, area->ledger.tables).geometry;
    walk->moved_destination = area->control.config.vm.moved_destination == 8 ? 8 : 16;
    if (!heap_layout_accept(&area->control.learned.heap, &walk->layout))
        return NULL;

    uint64_t deadline = clock_monotonic() + PATIENCE;
    SCOPED(census) earlier = NULL;
    uint64_t earlier_moves = 0;
    uint32_t earlier_sequence = 0;
    int failures = 0;
    for (int attempt = 0; attempt < ATTEMPTS && failures < MOST_FAILURES; attempt++) {
        uint32_t sequence = move_sequence(walk);
        SCOPED(census) census = count_once(walk, epoch);
        failures += !census;
        if (census && sequence == move_sequence(walk)) {
            if (sequence % 2 == 0 && !walk->moves_pending)
                return g_steal_pointer(&census);
            /* A process can go idle in the middle of a compaction. Then two counts agree. */
            if (earlier && earlier_sequence == sequence && earlier_moves == walk->moves_pending &&
                memcmp(earlier->retained, census->retained,
                       census->row_capacity * sizeof(*census->retained)) == 0)
                return g_steal_pointer(&census);
            g_clear_pointer(&earlier, census_destroy);
            earlier = g_steal_pointer(&census);
            earlier_moves = walk->moves_pending;
            earlier_sequence = sequence;
        }
        if (clock_monotonic() > deadline)
            break;
        clock_sleep(MILLISECONDS(1U << MIN(attempt, 8)));
    }
    return NULL;
}

uint32_t census_row_of(const struct process *process, const struct area *area, uint64_t slot)
{
    g_autofree struct walk *walk = g_new0(struct walk, 1);
    walk->process = process;
    walk->geometry = tables_plan(area->ledger.max_memory, area->ledger.tables).geometry;
    uint64_t chunk = find_chunk(walk, slot >> SHADOW_GRANULE_BITS);
    uint32_t row;
    /* In the middle of a compaction, it may be the entry of whatever died there. */
    bool found =
        chunk && move_sequence(walk) % 2 == 0 &&
        process_peek(process, chunk + shadow_index_in_chunk(slot) * sizeof(row), &row, sizeof(row));
    return found && !(row & SHADOW_DROPPED) ? row : 0;
}

void census_destroy(struct census *census)
{
    g_free(census->retained);
    g_free(census->bytes);
    g_free(census->newborn_class);
    g_free(census);
}
