/* Any text must give ordered mappings, and a gap that is free and within reach. */
#include "../support.h"
#include "process/mappings.h"

#define GAP_SIZE 0x10000
#define REACH 0x7fff0000

static void check_gap(const GArray *maps, const struct mapping *near)
{
    uint64_t gap = maps_find_gap(maps, near->start, near->end, GAP_SIZE, REACH);
    if (!gap)
        return;
    require(MAX(near->end, gap + GAP_SIZE) - MIN(near->start, gap) <= REACH);
    for (guint i = 0; i < maps->len; i++) {
        const struct mapping *mapping = &g_array_index(maps, struct mapping, i);
        require(mapping->end <= gap || mapping->start >= gap + GAP_SIZE);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = g_strndup((const char *)data, size);
    g_autoptr(GArray) maps = maps_parse(text ? text : "");
    for (guint i = 0; i < maps->len; i++) {
        const struct mapping *mapping = &g_array_index(maps, struct mapping, i);
        require(mapping->start < mapping->end && (i == 0 || mapping[-1].end <= mapping->start));
        require(maps_find(maps, mapping->start) == mapping);
        require(maps_find(maps, mapping->end - 1) == mapping);
        check_gap(maps, mapping);
    }
    return 0;
}
