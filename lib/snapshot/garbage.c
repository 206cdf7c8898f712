#include "snapshot/garbage.h"

#include <string.h>

#include "base/log.h"
#include "freestanding/ruby/objects.h"
#include "freestanding/ruby/sizes.h"
#include "process/memory.h"
#include "ruby/heap_pages.h"
#include "tables/shadow_reader.h"

#define GRANULE_BITS 14
#define GRANULE_SLOTS ((1U << GRANULE_BITS) / MIN_SLOT_SIZE)

struct reached_slots {
    GHashTable *by_granule; /* a bit for each slot */
    uint64_t last_granule;
    uint8_t *last_bits;
};

struct weighing {
    struct garbage garbage;
    struct object_sizer sizer;
    bool has_sizer; /* else only Strings and Arrays can be sized */
    struct shadow_reader *shadow;
    const struct reached_slots *reached;
    uint32_t max_rows;
};

static uint32_t bit_of(uint64_t address)
{
    return (uint32_t)(address / MIN_SLOT_SIZE % GRANULE_SLOTS);
}

struct reached_slots *reached_slots_create(void)
{
    struct reached_slots *reached = g_new0(struct reached_slots, 1);
    reached->by_granule = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    return reached;
}

void reached_slots_add(struct reached_slots *reached, uint64_t address)
{
    uint64_t granule = address >> GRANULE_BITS;
    if (!reached->last_bits || granule != reached->last_granule)
        reached->last_bits = g_hash_table_lookup(reached->by_granule, (void *)granule);
    if (!reached->last_bits) {
        reached->last_bits = g_malloc0(GRANULE_SLOTS / 8);
        g_hash_table_insert(reached->by_granule, (void *)granule, reached->last_bits);
    }
    reached->last_granule = granule;
    reached->last_bits[bit_of(address) / 8] |= 1U << bit_of(address) % 8;
}

void reached_slots_destroy(struct reached_slots *reached)
{
    g_hash_table_unref(reached->by_granule);
    g_free(reached);
}

static bool was_reached(const struct weighing *weighing, uint64_t address)
{
    const uint8_t *bits =
        g_hash_table_lookup(weighing->reached->by_granule, (void *)(address >> GRANULE_BITS));
    return bits && bits[bit_of(address) / 8] & 1U << bit_of(address) % 8;
}

static bool size_is_known(const struct weighing *weighing, uint64_t type)
{
    return type == T_STRING || type == T_ARRAY ||
           (weighing->has_sizer &&
            (type == T_HASH || type == T_OBJECT || type == T_STRUCT || type == T_BIGNUM));
}

static void weigh_page(void *context, const struct heap_page_copy *copy)
{
    struct weighing *weighing = context;
    struct garbage *garbage = &weighing->garbage;
    const struct heap_page *page = &copy->slots;
    for (uint64_t i = 0, slot = page->start; i < page->slot_count; i++, slot += page->slot_size) {
        const uint8_t *bytes = &copy->bytes[slot - page->start];
        if (!heap_slot_is_live(copy, bytes) || was_reached(weighing, slot))
            continue;
        uint64_t words[SIZED_WORDS_WITH_TABLE] = {0};
        memcpy(words, bytes, MIN(sizeof(words), page->slot_size));
        uint64_t buffer = weighing->has_sizer
                              ? object_buffer_bytes(&weighing->sizer, words, page->slot_size)
                              : sequence_buffer_bytes(weighing->sizer.traits, words);
        garbage->bytes += page->slot_size + buffer;
        garbage->buffer_bytes += buffer;
        if (words[0] & weighing->sizer.traits->promoted_flag)
            garbage->old_bytes += page->slot_size + buffer;

        uint32_t index = weighing->shadow ? shadow_reader_entry(weighing->shadow, slot) : 0;
        if (!index || index >= weighing->max_rows)
            continue;
        if (index >= garbage->rows->len)
            g_array_set_size(garbage->rows, index + 1);
        struct garbage_row *row = &g_array_index(garbage->rows, struct garbage_row, index);
        uint64_t type = words[0] & T_MASK;
        row->data += type == T_DATA;
        row->buffer_bytes += buffer;
        row->opaque += !size_is_known(weighing, type);
    }
}

struct garbage garbage_weigh(const struct process *copy, const struct ruby_vm *vm,
                             const struct vm_description *description, const struct live *live,
                             const struct reached_slots *reached)
{
    SCOPED(shadow_reader) shadow = live ? shadow_reader_create(copy, &live->area) : NULL;
    struct weighing weighing = {
        .garbage.rows = g_array_new(FALSE, TRUE, sizeof(struct garbage_row)),
        .shadow = shadow,
        .reached = reached,
        .max_rows = live ? tables_geometry(&live->source).tables[TABLE_ROWS].capacity : 0};
    weighing.has_sizer = object_sizer_init(&weighing.sizer, description, process_reader(copy));
    /* The agent finds the pages only once the process allocates. */
    struct heap_layout layout = live ? live->area.control.learned.heap : (struct heap_layout){0};
    if ((!layout.list && !heap_layout_find(vm, &layout)) ||
        !heap_pages_visit(copy, &layout, weigh_page, &weighing)) {
        log_debug("snapshot: the garbage was not weighed, since the heap's pages cannot be read");
        garbage_clear(&weighing.garbage);
    }
    return weighing.garbage;
}

void garbage_clear(struct garbage *garbage)
{
    g_clear_pointer(&garbage->rows, g_array_unref);
    *garbage = (struct garbage){0};
}
