#include "process/usage.h"

#include <fcntl.h>
#include <string.h>

#include "arch.h"
#include "base/file.h"

#define BLOCK_PAGES 512
#define LARGEST_KILOBYTES (1ULL << 47)

void memory_sizes_add(struct memory_sizes *sum, struct memory_sizes sizes)
{
    sum->reserved += sizes.reserved;
    sum->resident += sizes.resident;
    sum->proportional += sizes.proportional;
    sum->private += sizes.private;
    sum->swapped += sizes.swapped;
}

static void read_field(const char *line, struct memory_sizes *sizes)
{
    const struct {
        const char *name;
        uint64_t *size;
    } fields[] = {{"Rss:", &sizes->resident},
                  {"Pss:", &sizes->proportional},
                  {"Private_Clean:", &sizes->private},
                  {"Private_Dirty:", &sizes->private},
                  {"Swap:", &sizes->swapped}};
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++) {
        if (!g_str_has_prefix(line, fields[i].name))
            continue;
        uint64_t kilobytes = g_ascii_strtoull(line + strlen(fields[i].name), NULL, 10);
        *fields[i].size += MIN(kilobytes, LARGEST_KILOBYTES) * 1024;
    }
}

/* Gives NULL for a line that is no mapping's, or repeats one: the file is read as it changes. */
static struct mapping_usage *begin_mapping(GArray *usage, const char *line)
{
    g_autoptr(GArray) parsed = maps_parse(line);
    const struct mapping *mapping = parsed->len ? &g_array_index(parsed, struct mapping, 0) : NULL;
    /* The kernel lists this page, but does not count it as the process's. */
    if (!mapping || g_str_equal(mapping->path, "[vsyscall]"))
        return NULL;
    while (usage->len &&
           g_array_index(usage, struct mapping_usage, usage->len - 1).end > mapping->start)
        g_array_set_size(usage, usage->len - 1);
    struct mapping_usage entry = {.start = mapping->start,
                                  .end = mapping->end,
                                  .inode = mapping->inode,
                                  .path = g_intern_string(mapping->path),
                                  .sizes.reserved = mapping->end - mapping->start};
    g_strlcpy(entry.protection, strchr(line, ' ') + 1, sizeof(entry.protection));
    g_array_append_val(usage, entry);
    return &g_array_index(usage, struct mapping_usage, usage->len - 1);
}

GArray *usage_parse(const char *smaps)
{
    GArray *usage = g_array_new(FALSE, FALSE, sizeof(struct mapping_usage));
    struct mapping_usage *current = NULL;
    while (*smaps) {
        const char *end = strchrnul(smaps, '\n');
        g_autofree char *line = g_strndup(smaps, (size_t)(end - smaps));
        smaps = *end ? end + 1 : end;
        if (!g_ascii_isupper(line[0]))
            current = begin_mapping(usage, line);
        else if (current)
            read_field(line, &current->sizes);
    }
    return usage;
}

struct error *usage_read(const struct process *process, GArray **usage)
{
    g_autofree char *text = NULL;
    TRY(process_read_own_file(process, "smaps", &text));
    *usage = usage_parse(text);
    return NULL;
}

struct page_map {
    int fd;
    uint64_t block; /* plus one */
    uint64_t entries[BLOCK_PAGES];
};

struct page_map *page_map_open(const struct process *process)
{
    struct page_map *map = g_new0(struct page_map, 1);
    map->fd = openat(process->proc_fd, "pagemap", O_RDONLY | O_CLOEXEC);
    return map;
}

void page_map_destroy(struct page_map *map)
{
    fd_close(&map->fd);
    g_free(map);
}

enum page_state page_map_state(struct page_map *map, uint64_t address)
{
    enum {
        EXCLUSIVE = 56,
        SWAPPED = 62,
        PRESENT = 63
    };
    /* Some sandboxes have no such file. Then any page may be in use. */
    if (map->fd < 0)
        return PAGE_PRIVATE;
    uint64_t page = address / PAGE_BYTES;
    if (map->block != page / BLOCK_PAGES + 1) {
        map->block = page / BLOCK_PAGES + 1;
        if (!file_pread(map->fd, page / BLOCK_PAGES * sizeof(map->entries), map->entries,
                        sizeof(map->entries)))
            memset(map->entries, 0, sizeof(map->entries));
    }
    uint64_t entry = map->entries[page % BLOCK_PAGES];
    if (entry >> PRESENT)
        return entry >> EXCLUSIVE & 1 ? PAGE_PRIVATE : PAGE_SHARED;
    return entry >> SWAPPED & 1 ? PAGE_SWAPPED : PAGE_ABSENT;
}
