#include "tables/census.h"

#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "process/memory.h"
#include "ruby/backend.h"
#include "tables/shadow_reader.h"

#define TIMEOUT SECONDS(60)
#define ATTEMPTS 12
#define MAX_FAILURES 3

struct walk {
    const struct process *process;
    const struct area *area;
    struct heap_layout layout;
    struct census *census;
    uint32_t max_rows;
    uint8_t moved_destination;
    uint64_t moves_pending; /* objects that have moved without the shadow following yet */
    struct shadow_reader *shadow;
    struct shadow_reader *destinations; /* of moves, which lie elsewhere */
};

/* The array grows on demand, since the agent may add rows during the count. */
static bool make_room_for_row(struct walk *walk, uint32_t row)
{
    struct census *census = walk->census;
    if (row >= walk->max_rows)
        return false;
    uint32_t capacity = row + row / 8 + 1;
    census->retained = g_renew(uint32_t, census->retained, capacity);
    memset(census->retained + census->row_capacity, 0,
           (capacity - census->row_capacity) * sizeof(*census->retained));
    census->row_capacity = capacity;
    return true;
}

static void add_to_row(struct walk *walk, uint32_t row, int32_t change)
{
    struct census *census = walk->census;
    if (row == (SHADOW_DROPPED | census->epoch))
        census->retained[0] += (uint32_t)change;
    else if (row && (row < census->row_capacity || make_room_for_row(walk, row)))
        census->retained[row] += (uint32_t)change;
}

/* Until the compaction ends, the object's new slot has the entry of whatever died there. */
static void correct_for_move(struct walk *walk, const uint8_t *slot, uint32_t row)
{
    uint64_t destination;
    memcpy(&destination, slot + walk->moved_destination, sizeof(destination));
    uint32_t stale = shadow_reader_entry(walk->destinations, destination);
    add_to_row(walk, row, 1);
    add_to_row(walk, stale, -1);
    walk->moves_pending += stale != row;
}

static void count_slots(void *context, const struct heap_page_copy *copy)
{
    struct walk *walk = context;
    const struct heap_page *page = &copy->slots;
    for (uint64_t i = 0, slot = page->start; i < page->slot_count; i++, slot += page->slot_size) {
        const uint8_t *bytes = &copy->bytes[slot - page->start];
        bool is_live = heap_slot_is_live(copy, bytes);
        bool moved = !is_live && slot_is_moved(*bytes);
        if (!is_live && !moved)
            continue;
        uint32_t row = shadow_reader_entry(walk->shadow, slot);
        if (moved) {
            correct_for_move(walk, bytes, row);
        } else {
            walk->census->live_objects++;
            add_to_row(walk, row, 1);
        }
    }
}

static uint32_t move_sequence(const struct process *process, const struct area *area)
{
    uint32_t sequence = 0;
    uint64_t address = area_geometry(area).shared + offsetof(struct agent_shared, move_sequence);
    return process_peek(process, address, &sequence, sizeof(sequence)) ? sequence : 0;
}

void census_name_newborn(struct census *census, const struct process *process,
                         const struct area *area)
{
    uint64_t shared = area_geometry(area).shared;
    census->newborn_number =
        process_word(process, shared + offsetof(struct agent_shared, lanes[0].seen));
    VALUE object = process_word(process, shared + offsetof(struct agent_shared, newborn.object));
    const struct vm_description *vm = &area->control.config.vm;
    const struct ruby_backend *backend = ruby_backend_by_id(vm->backend);
    if (object && backend->newborn_class_name)
        census->newborn_class = backend->newborn_class_name(process, vm, object);
}

static struct census *count_once(struct walk *walk, uint32_t epoch)
{
    SCOPED(census) census = g_new0(struct census, 1);
    census->epoch = epoch;
    census->taken_since_boot = clock_since_boot();
    census->row_capacity = 1;
    census->retained = g_new0(uint32_t, census->row_capacity);
    walk->census = census;
    SCOPED(shadow_reader) shadow = shadow_reader_create(walk->process, walk->area);
    SCOPED(shadow_reader) destinations = shadow_reader_create(walk->process, walk->area);
    walk->shadow = shadow;
    walk->destinations = destinations;
    walk->moves_pending = 0;
    if (!heap_pages_visit(walk->process, &walk->layout, count_slots, walk))
        return NULL;
    census_name_newborn(census, walk->process, walk->area);
    return g_steal_pointer(&census);
}

struct census *census_take(const struct process *process, const struct area *area, uint32_t epoch)
{
    g_autofree struct walk *walk = g_new0(struct walk, 1);
    walk->process = process;
    walk->area = area;
    walk->max_rows = area_geometry(area).tables[TABLE_ROWS].capacity;
    walk->moved_destination = area->control.config.vm.moved_destination == 8 ? 8 : 16;
    walk->layout = area->control.learned.heap;
    if (!walk->layout.list) {
        log_debug("census of process %d: the agent has not found the heap's pages (%u attempts)",
                  process->pid, area->control.learned.heap_attempts);
        return NULL;
    }

    uint64_t deadline = clock_monotonic() + TIMEOUT;
    SCOPED(census) earlier = NULL;
    uint64_t earlier_moves = 0;
    uint32_t earlier_sequence = 0;
    int failures = 0;
    for (int attempt = 0; attempt < ATTEMPTS && failures < MAX_FAILURES; attempt++) {
        uint32_t sequence = move_sequence(process, area);
        SCOPED(census) census = count_once(walk, epoch);
        bool is_read = census != NULL;
        failures += !is_read;
        if (is_read && sequence == move_sequence(process, area)) {
            if (sequence % 2 == 0 && !walk->moves_pending)
                return g_steal_pointer(&census);
            /* A process can go idle in the middle of a compaction. Then two counts agree. */
            if (earlier && earlier_sequence == sequence && earlier_moves == walk->moves_pending &&
                earlier->row_capacity == census->row_capacity &&
                memcmp(earlier->retained, census->retained,
                       census->row_capacity * sizeof(*census->retained)) == 0)
                return g_steal_pointer(&census);
            g_clear_pointer(&earlier, census_destroy);
            earlier = g_steal_pointer(&census);
            earlier_moves = walk->moves_pending;
            earlier_sequence = sequence;
        }
        log_debug("census of process %d, attempt %d: %s", process->pid, attempt + 1,
                  is_read ? "the heap is being compacted" : "the heap's pages cannot be read");
        if (clock_monotonic() > deadline)
            break;
        clock_sleep(MILLISECONDS(1U << MIN(attempt, 8)));
    }
    return NULL;
}

uint32_t census_row_of(const struct process *process, const struct area *area, uint64_t slot)
{
    SCOPED(shadow_reader) shadow = shadow_reader_create(process, area);
    uint32_t row = shadow_reader_entry(shadow, slot);
    /* In the middle of a compaction, it may be the entry of whatever died there. */
    return move_sequence(process, area) % 2 == 0 && !(row & SHADOW_DROPPED) ? row : 0;
}

void census_destroy(struct census *census)
{
    g_free(census->retained);
    g_free(census->bytes);
    g_free(census->newborn_class);
    g_free(census);
}
