#include "process/page_map.h"

#include <fcntl.h>
#include <string.h>

#include "base/file.h"
#include "port.h"

#define BLOCK_PAGES 512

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

uint64_t page_map_bytes_in_use(struct page_map *map, uint64_t start, uint64_t end)
{
    uint64_t bytes = 0;
    uint64_t first = start / PAGE_BYTES + (start % PAGE_BYTES != 0);
    for (uint64_t page = first; map->fd >= 0 && page < end / PAGE_BYTES; page++)
        bytes += page_map_state(map, page * PAGE_BYTES) == PAGE_ABSENT ? 0 : PAGE_BYTES;
    return bytes;
}

uint64_t process_bytes_in_use(const struct process *process, uint64_t address, uint64_t size)
{
    SCOPED(page_map) map = page_map_open(process);
    return page_map_bytes_in_use(map, address, address + size);
}
