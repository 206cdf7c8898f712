#include "tables/census.h"

#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "freestanding/ruby/counting.h"
#include "process/memory.h"
#include "ruby/backend.h"
#include "tables/ageless.h"
#include "tables/grown_buffers.h"
#include "tables/rows.h"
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
    uint32_t first_row; /* of this window; earlier ones are from before a reset */
    uint8_t moved_destination;
    uint64_t moves_pending; /* objects that have moved without the shadow following yet */
    struct shadow_reader *shadow;
    struct shadow_reader *destinations; /* of moves, which lie elsewhere */
    struct object_counter counter;
    const struct grown_buffers *grown; /* or NULL */
    bool has_header;                   /* of the present page */
    uint64_t header[MAX_PAGE_BITMAPS_END / sizeof(uint64_t)];
};

/* The array grows on demand, since the agent may add rows during the count. */
static void make_room_for_row(struct census *census, uint32_t row)
{
    if (row < census->row_capacity)
        return;
    /* Most rows retain nothing, and pages that are never written take no memory. */
    uint32_t capacity = row + row / 2 + 1;
    struct row_count *rows = g_new0(struct row_count, capacity);
    for (uint32_t i = 0; i < census->row_capacity; i++) {
        if (census->rows[i].retained || census->rows[i].bytes)
            rows[i] = census->rows[i];
    }
    g_free(census->rows);
    census->rows = rows;
    census->row_capacity = capacity;
}

/* NULL if the object was not recorded. */
static struct row_count *count_of(struct walk *walk, uint32_t row)
{
    struct census *census = walk->census;
    if (row == (SHADOW_DROPPED | census->epoch))
        return &census->rows[0];
    if (!row || row >= walk->max_rows)
        return NULL;
    make_room_for_row(census, row);
    return &census->rows[row];
}

/* Only pages with a recorded object need their bitmaps. */
static const uint64_t *page_header(struct walk *walk, const struct heap_page_copy *copy)
{
    uint32_t size = page_bitmaps_end(walk->counter.sizer.traits);
    if (walk->counter.has_ages && !walk->has_header)
        walk->has_header = process_peek(walk->process, copy->header, walk->header, size);
    return walk->has_header ? walk->header : NULL;
}

static void add_count(struct row_count *sum, const struct row_count *count, int32_t times)
{
    sum->retained += count->retained * (uint32_t)times;
    sum->survivors += count->survivors * (uint32_t)times;
    sum->ageless += count->ageless * (uint32_t)times;
    sum->slot_words += count->slot_words * (uint32_t)times;
    sum->bytes += count->bytes * (uint64_t)(int64_t)times;
    sum->survivor_bytes += count->survivor_bytes * (uint64_t)(int64_t)times;
}

/* Counts the object in that slot of another page, as the visit of that page does. */
static struct row_count count_elsewhere(struct walk *walk, uint64_t address)
{
    uint64_t header_address =
        process_word(walk->process, address & ~(uint64_t)(walk->layout.page_size - 1));
    uint64_t header[G_N_ELEMENTS(walk->header)] = {0};
    uint64_t words[SIZED_WORDS_WITH_TABLE] = {0};
    uint32_t size = MAX(page_bitmaps_end(walk->counter.sizer.traits), HEAP_PAGE_HEADER_SIZE);
    struct heap_page page;
    struct row_count count = {0};
    if (size <= sizeof(header) && process_peek(walk->process, header_address, header, size) &&
        heap_page_decode(&walk->layout, header, &page) &&
        process_peek(walk->process, address, words, MIN(sizeof(words), page.slot_size)))
        count_object(&walk->counter, &(struct counted_slot){address, page.slot_size, words, header},
                     &count);
    return count;
}

/* Until the compaction ends, the object's new slot has the entry of whatever died there. */
static void correct_for_move(struct walk *walk, const uint8_t *slot, uint32_t row)
{
    uint64_t destination;
    memcpy(&destination, slot + walk->moved_destination, sizeof(destination));
    uint32_t stale = shadow_reader_entry(walk->destinations, destination);
    if (stale == row)
        return;
    walk->moves_pending++;
    struct row_count moved = count_elsewhere(walk, destination);
    if (count_of(walk, row))
        add_count(count_of(walk, row), &moved, 1);
    if (count_of(walk, stale))
        add_count(count_of(walk, stale), &moved, -1);
}

/* The object is in no row, or in one from before a reset. */
static void count_grown_buffer(struct walk *walk, const struct heap_page_copy *copy,
                               struct counted_slot *slot)
{
    uint64_t address =
        object_large_buffer(&walk->counter.sizer, slot->words, slot->size, LARGE_BUFFER_SIZE);
    const struct grown_buffer *buffer = address ? grown_buffers_find(walk->grown, address) : NULL;
    struct row_count *count = buffer ? count_of(walk, buffer->row) : NULL;
    if (!count)
        return;
    struct row_count owner = {0};
    slot->header = page_header(walk, copy);
    count_object(&walk->counter, slot, &owner);
    count->bytes += buffer->bytes;
    count->survivor_bytes += owner.survivors || owner.ageless ? buffer->bytes : 0;
}

static void count_slots(void *context, const struct heap_page_copy *copy)
{
    struct walk *walk = context;
    const struct heap_page *page = &copy->slots;
    walk->has_header = false;
    for (uint64_t i = 0, slot = page->start; i < page->slot_count; i++, slot += page->slot_size) {
        const uint8_t *bytes = &copy->bytes[slot - page->start];
        bool is_live = heap_slot_is_live(copy, bytes);
        bool moved = !is_live && slot_is_moved(*bytes);
        if (!is_live && !moved)
            continue;
        uint32_t row = shadow_reader_entry(walk->shadow, slot);
        if (moved) {
            correct_for_move(walk, bytes, row);
            continue;
        }
        walk->census->live_objects++;
        struct counted_slot counted = {slot, page->slot_size, (const void *)bytes, NULL};
        struct row_count *count = row < walk->first_row ? NULL : count_of(walk, row);
        if (count) {
            counted.header = page_header(walk, copy);
            walk->census->unswept_bytes += count_object(&walk->counter, &counted, count);
        } else if (walk->grown && page->slot_size >= SIZED_WORDS * sizeof(VALUE)) {
            count_grown_buffer(walk, copy, &counted);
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
    census->rows = g_new0(struct row_count, census->row_capacity);
    census->has_bytes = walk->counter.has_bytes;
    census->has_survivors = walk->counter.has_ages;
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

static struct census *count_until_steady(struct walk *walk, uint32_t epoch)
{
    const struct process *process = walk->process;
    const struct area *area = walk->area;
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
                memcmp(earlier->rows, census->rows, census->row_capacity * sizeof(*census->rows)) ==
                    0)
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

struct census *census_take(const struct process *process, const struct area *area, uint32_t epoch)
{
    const struct vm_description *vm = &area->control.config.vm;
    g_autofree struct walk *walk = g_new0(struct walk, 1);
    walk->process = process;
    walk->area = area;
    walk->max_rows = area_geometry(area).tables[TABLE_ROWS].capacity;
    walk->moved_destination = vm->moved_destination == 8 ? 8 : 16;
    walk->layout = area->control.learned.heap;
    if (!walk->layout.list) {
        log_debug("census of process %d: the agent has not found the heap's pages (%u attempts)",
                  process->pid, area->control.learned.heap_attempts);
        return NULL;
    }
    object_counter_init(&walk->counter, vm, &walk->layout, heap_reader(process));
    struct table_source source = {process->memory_fd, area->undo_log.tables,
                                  area->undo_log.max_memory, area->control.recording_id};
    SCOPED(grown_buffers)
    grown = walk->counter.has_bytes ? grown_buffers_read(process, &source) : NULL;
    walk->grown = grown;
    walk->first_row = grown ? rows_first_in_window(&source) : 0;
    struct census *census = count_until_steady(walk, epoch);
    if (census)
        ageless_estimate_survivors(census, &source);
    return census;
}

struct census *census_at_exit(const struct table_source *source)
{
    struct agent_geometry geometry = tables_geometry(source);
    struct agent_shared header;
    if (!succeeded(tables_read_header(source, &header)) || !header.counted_at_exit ||
        header.used[TABLE_ROWS] >= geometry.tables[TABLE_ROWS].capacity)
        return NULL;
    SCOPED(census) census = g_new0(struct census, 1);
    census->epoch = header.window.epoch;
    census->taken_since_boot = UINT64_MAX;
    census->has_bytes = header.counted_at_exit & EXIT_COUNT_HAS_BYTES;
    census->has_survivors = header.counted_at_exit & EXIT_COUNT_HAS_AGES;
    census->row_capacity = header.used[TABLE_ROWS] + 1;
    census->rows = g_new(struct row_count, census->row_capacity);
    if (!log_if_error(tables_read(source, geometry.exit_counts, census->rows,
                                  census->row_capacity * sizeof(*census->rows)),
                      "reading the count that was made at exit"))
        return NULL;
    ageless_estimate_survivors(census, source);
    return g_steal_pointer(&census);
}

void census_add_grown_buffers(struct census *census, const struct census *from)
{
    for (uint32_t i = 0; i < from->row_capacity; i++) {
        const struct row_count *row = &from->rows[i];
        if (row->retained || !row->survivor_bytes)
            continue;
        make_room_for_row(census, i);
        if (!census->rows[i].retained)
            census->rows[i].bytes = census->rows[i].survivor_bytes = row->survivor_bytes;
    }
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
    g_free(census->rows);
    g_free(census->newborn_class);
    g_free(census);
}
