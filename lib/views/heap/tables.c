#include "views/heap/tables.h"

#include "base/numbers.h"
#include "render/figures.h"
#include "views/heap/wording.h"

const struct table_column heap_memory_columns[] = {{"bytes", "RSS", .unit = UNIT_BYTES},
                                                   {"_share", "Share", .align_right = true},
                                                   {"_part", "What it is", .unit = UNIT_TEXT},
                                                   {0}};
const struct table_column heap_class_columns[] = {{"bytes", "Bytes", .unit = UNIT_BYTES},
                                                  {"objects", "Objects", .unit = UNIT_COUNT},
                                                  {"class", "Class", .style = STYLE_NAME},
                                                  {0}};
const struct table_column heap_waste_columns[] = {{"bytes", "Waste", .unit = UNIT_BYTES},
                                                  {"objects", "Objects", .unit = UNIT_COUNT},
                                                  {"_kind", "Kind", .unit = UNIT_TEXT},
                                                  {"holder", "Holder", .style = STYLE_NAME},
                                                  {0}};

static int compare_parts(const void *left, const void *right, void *bytes)
{
    uint64_t a = ((const uint64_t *)bytes)[*(const int *)left];
    uint64_t b = ((const uint64_t *)bytes)[*(const int *)right];
    return COMPARE(b, a);
}

struct table *table_of_memory(const struct holdings *holdings, bool for_people)
{
    struct memory_parts memory = holdings->memory;
    int order[MEMORY_PARTS];
    for (int part = 0; part < MEMORY_PARTS; part++)
        order[part] = part;
    if (for_people)
        qsort_r(order, MEMORY_PARTS, sizeof(*order), compare_parts, memory.bytes);
    struct table *table = table_create();
    for (int i = 0; i < MEMORY_PARTS && (!for_people || memory.bytes[order[i]]); i++) {
        table_add_row(table);
        table_put_text(table, "kind", memory_part_name(order[i]));
        table_put_uint(table, "bytes", memory.bytes[order[i]]);
        table_put_text(table, "_share", figure_share(memory.bytes[order[i]], memory.rss).text);
        table_put_text(table, "_part", memory_part_meaning(order[i]));
    }
    return table;
}

struct table *table_of_classes(const struct heap *heap, const GArray *classes, size_t top)
{
    struct table *table = table_create();
    for (guint i = 0; i < MIN(classes->len, top); i++) {
        const struct class_total *total = &g_array_index(classes, struct class_total, i);
        table_add_row(table);
        table_put_text(table, "class", heap_text(heap, total->name));
        table_put_uint(table, "objects", total->totals.objects);
        table_put_uint(table, "bytes", total->totals.bytes);
    }
    return table;
}

struct table *table_of_waste(const struct holdings *holdings, size_t top, uint64_t min_bytes)
{
    static const char *const kinds[WASTE_KINDS][2] = {
        [WASTE_DUPLICATE_STRINGS] = {"duplicate_strings", "duplicate strings"},
        [WASTE_SPARE_CAPACITY] = {"spare_capacity", "spare capacity"}};
    struct table *table = table_create();
    for (guint i = 0; i < MIN(holdings->waste->len, top); i++) {
        const struct waste *waste = &g_array_index(holdings->waste, struct waste, i);
        if (waste->totals.bytes < min_bytes)
            break;
        table_add_row(table);
        table_put_text(table, "kind", kinds[waste->kind][0]);
        table_put_text(table, "holder", holder_name(waste->holder));
        table_put_uint(table, "objects", waste->totals.objects);
        table_put_uint(table, "bytes", waste->totals.bytes);
        table_put_text(table, "_kind", kinds[waste->kind][1]);
    }
    return table;
}
