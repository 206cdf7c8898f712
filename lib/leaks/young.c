#include "leaks/young.h"

#include "process/memory.h"

struct error *stores_mark_young(const struct live *live, const struct heap *first)
{
    struct trace_array table = tables_geometry(&live->source).stores.young;
    g_autofree uint64_t *marks = g_new0(uint64_t, table.capacity);
    /* Those nearest to the roots come last, and so win a place. */
    for (uint32_t i = first->first_root; i-- > 1;) {
        const struct heap_object *object = heap_at(first, i);
        uint32_t row = heap_site(first, i)->row;
        if (object->promoted || (!row && live->area.control.sample <= 1))
            continue;
        uint64_t mark = young_mark(object->address, row);
        uint64_t place = young_place(mark, table.capacity);
        marks[place ^ 1] = marks[place] ? marks[place] : marks[place ^ 1];
        marks[place] = mark;
    }
    uint8_t has_young = true;
    TRY(process_write(live->process, table.start, marks, table.capacity * sizeof(*marks)));
    return process_write(live->process,
                         live->area.address + AREA_CONTROL +
                             offsetof(struct agent_control, stores.has_young),
                         &has_young, sizeof(has_young));
}
