#include "tables/census.h"

#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "freestanding/ruby/counting.h"
#include "freestanding/ruby/objects.h"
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
    struct table_source source;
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

static const struct grown_buffer *large_buffer_of(const struct walk *walk,
                                                  const struct counted_slot *slot)
{
    if (!walk->grown || slot->size < SIZED_WORDS * sizeof(VALUE))
        return NULL;
    uint64_t address =
        object_large_buffer(&walk->counter.sizer, slot->words, slot->size, LARGE_BUFFER_SIZE);
    return address ? grown_buffers_find(walk->grown, address) : NULL;
}

/* `owner` is the count of the object alone. `owner_row` is 0 unless a row has counted it. */
static void move_buffer(struct walk *walk, const struct grown_buffer *buffer,
                        const struct row_count *owner, uint32_t owner_row)
{
    if (!count_of(walk, buffer->row))
        return;
    struct moved_buffer moved = {.from = owner_row,
                                 .to = buffer->row,
                                 .bytes = MIN(buffer->bytes, owner->bytes),
                                 .survives = owner->survivors || owner->ageless};
    g_array_append_val(walk->census->moved_buffers, moved);
    struct row_count count = {.bytes = moved.bytes,
                              .survivor_bytes = moved.survives ? moved.bytes : 0};
    add_count(count_of(walk, moved.to), &count, 1);
    count.survivor_bytes = MIN(count.survivor_bytes, owner->survivor_bytes);
    if (owner_row)
        add_count(count_of(walk, owner_row), &count, -1);
}

/*
 * Whether a large buffer is better billed to its own row than to its owner's. Ruby hands a String's
 * buffer to a new frozen one when a line shares it, as `dup`, `byteslice` and a match do. And under
 * --sample, an owner that is only a sample would multiply the bytes.
 */
static bool is_billed_apart(const struct walk *walk, const struct counted_slot *slot,
                            uint32_t index)
{
    struct agent_row row;
    return (slot->words[0] & RUBY_FL_FREEZE || walk->area->control.sample > 1) &&
           succeeded(tables_read_row(&walk->source, index, &row)) && !row.is_exact;
}

static void count_live_slot(struct walk *walk, const struct heap_page_copy *copy,
                            struct counted_slot *slot, uint32_t row)
{
    /* An object from before a reset counts as not recorded. */
    struct row_count *count = row < walk->first_row ? NULL : count_of(walk, row);
    const struct grown_buffer *buffer = large_buffer_of(walk, slot);
    if (!count && !buffer)
        return;
    struct row_count own = {0};
    slot->header = page_header(walk, copy);
    count_object(&walk->counter, slot, &own);
    if (count)
        add_count(count, &own, 1);
    if (buffer && (!count || (row < walk->max_rows && is_billed_apart(walk, slot, row))))
        move_buffer(walk, buffer, &own, count ? row : 0);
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
        count_live_slot(walk, copy,
                        &(struct counted_slot){slot, page->slot_size, (const void *)bytes, NULL},
                        row);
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
    census->moved_buffers = g_array_new(FALSE, FALSE, sizeof(struct moved_buffer));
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
    object_counter_init(&walk->counter, vm, &walk->layout, process_raw_reader(process));
    walk->source = (struct table_source){process->memory_fd, area->undo_log.tables,
                                         area->undo_log.max_memory, area->control.recording_id};
    SCOPED(grown_buffers)
    grown = walk->counter.has_bytes ? grown_buffers_read(process, &walk->source) : NULL;
    walk->grown = grown;
    walk->first_row = grown ? rows_first_in_window(&walk->source) : 0;
    struct census *census = count_until_steady(walk, epoch);
    if (census)
        ageless_estimate_survivors(census, &walk->source);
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

void census_move_buffers_like(struct census *census, const struct census *model)
{
    for (guint i = 0; model->moved_buffers && i < model->moved_buffers->len; i++) {
        struct moved_buffer moved = g_array_index(model->moved_buffers, struct moved_buffer, i);
        /* The snapshot lacks an owner that is garbage. Of one without a row, only the age tells. */
        if (moved.from ? census_row(census, moved.from).bytes < moved.bytes : !moved.survives)
            continue;
        struct row_count count = {.bytes = moved.bytes, .survivor_bytes = moved.bytes};
        make_room_for_row(census, moved.to);
        add_count(&census->rows[moved.to], &count, 1);
        if (moved.from)
            add_count(&census->rows[moved.from], &count, -1);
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
    g_clear_pointer(&census->moved_buffers, g_array_unref);
    g_free(census->newborn_class);
    g_free(census);
}
