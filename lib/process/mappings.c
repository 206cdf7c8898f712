#include "process/mappings.h"

#include <string.h>

#define LOWEST_MAPPABLE 0x100000U

static void mapping_clear(void *mapping)
{
    g_free(((struct mapping *)mapping)->path);
}

/* Reads a number that ends in `separator`, and moves past both. */
static bool take_number(const char **at, unsigned base, char separator, uint64_t *value)
{
    char *end;
    if (!g_ascii_isxdigit(**at))
        return false;
    *value = g_ascii_strtoull(*at, &end, base);
    *at = *end ? end + 1 : end;
    return *end == separator;
}

static bool parse_line(const char *at, struct mapping *mapping)
{
    if (!take_number(&at, 16, '-', &mapping->start) || !take_number(&at, 16, ' ', &mapping->end) ||
        strnlen(at, 5) < 5)
        return false;
    mapping->readable = at[0] == 'r';
    mapping->writable = at[1] == 'w';
    mapping->executable = at[2] == 'x';
    mapping->shared = at[3] == 's';
    at += 5;
    uint64_t device;
    if (!take_number(&at, 16, ' ', &mapping->offset) || !take_number(&at, 16, ':', &device) ||
        !take_number(&at, 16, ' ', &device) || !take_number(&at, 10, ' ', &mapping->inode) ||
        mapping->start >= mapping->end)
        return false;
    mapping->path = g_strdup(at + strspn(at, " "));
    return true;
}

GArray *maps_parse(const char *text)
{
    GArray *maps = g_array_new(FALSE, FALSE, sizeof(struct mapping));
    g_array_set_clear_func(maps, mapping_clear);
    uint64_t covered = 0;
    while (*text) {
        const char *end = strchrnul(text, '\n');
        g_autofree char *line = g_strndup(text, (size_t)(end - text));
        text = *end ? end + 1 : end;
        struct mapping mapping;
        if (!parse_line(line, &mapping))
            continue;
        /* The file is read in pieces while the process runs, so a line can overlap the last. */
        mapping.start = MAX(mapping.start, covered);
        if (mapping.start < mapping.end) {
            covered = mapping.end;
            g_array_append_val(maps, mapping);
        } else {
            mapping_clear(&mapping);
        }
    }
    return maps;
}

struct error *maps_read(const struct process *process, GArray **maps)
{
    g_autofree char *text = NULL;
    TRY(process_read_own_file(process, "maps", &text));
    *maps = maps_parse(text);
    return NULL;
}

const struct mapping *maps_find(const GArray *maps, uint64_t address)
{
    guint low = 0;
    guint high = maps->len;
    while (low < high) {
        guint middle = low + (high - low) / 2;
        const struct mapping *mapping = &g_array_index(maps, struct mapping, middle);
        if (address < mapping->start)
            high = middle;
        else if (address >= mapping->end)
            low = middle + 1;
        else
            return mapping;
    }
    return NULL;
}

uint64_t maps_find_gap(const GArray *maps, uint64_t start, uint64_t end, uint64_t size,
                       uint64_t reach)
{
    uint64_t below = 0;
    uint64_t gap_start = LOWEST_MAPPABLE;
    const char *before = "";
    for (guint i = 0; i < maps->len; i++) {
        const struct mapping *next = &g_array_index(maps, struct mapping, i);
        bool fits = next->start > gap_start && next->start - gap_start >= size;
        /* Take the nearest end of the gap, and leave room for the heap and the stack to grow. */
        if (fits && next->start <= start && end - (next->start - size) <= reach)
            below = next->start - size;
        bool has_room = !g_str_equal(next->path, "[stack]") || next->start - gap_start > 64 * size;
        if (fits && !below && gap_start >= end && gap_start + size - start <= reach && has_room &&
            !g_str_equal(before, "[heap]"))
            return gap_start;
        gap_start = MAX(gap_start, next->end);
        before = next->path;
    }
    return below;
}
