#include "base/large_array.h"

#include "base/spill.h"

#define HEADER sizeof(struct large_header)
#define MIN_CAPACITY 64
/* A smaller array is not worth a file, and does not count against the allowance. */
#define MIN_SPILLED_BYTES (128U << 10)
/* Spare capacity in a file takes disk space, while in memory it is never touched. */
#define MAX_SPARE_FILE_BYTES (16U << 20)
#define SORTED_RUN_BYTES (1U << 20)

static int64_t counted(size_t capacity)
{
    return capacity < MIN_SPILLED_BYTES ? 0 : (int64_t)capacity;
}

static bool belongs_in_file(size_t capacity, size_t old_capacity)
{
    return counted(capacity) && !spill_allows_memory(capacity - (size_t)counted(old_capacity));
}

static void *items_of(struct large_header *header, size_t capacity, int fd)
{
    *header = (struct large_header){capacity, fd};
    if (fd < 0)
        spill_count_memory(counted(capacity));
    return header + 1;
}

static void *allocate(size_t capacity, bool in_file)
{
    int fd = -1;
    struct large_header *header = in_file ? spill_map(HEADER + capacity, &fd) : NULL;
    return items_of(header ? header : g_malloc0(HEADER + capacity), capacity, fd);
}

void *large_allocate(size_t count, size_t item_size)
{
    return allocate(count * item_size, belongs_in_file(count * item_size, 0));
}

void large_free(void *items)
{
    if (!items)
        return;
    struct large_header *header = (struct large_header *)items - 1;
    if (header->fd >= 0) {
        spill_unmap(header->fd);
        return;
    }
    spill_count_memory(-counted(header->capacity));
    g_free(header);
}

static void *move(void *items, void *to)
{
    memcpy(to, items, ((struct large_header *)items)[-1].capacity);
    large_free(items);
    return to;
}

void *large_grow(void *items, size_t bytes)
{
    if (!items)
        return large_allocate(MAX(bytes, MIN_CAPACITY), 1);
    struct large_header *header = (struct large_header *)items - 1;
    int fd = header->fd;
    size_t capacity = bytes + MIN(bytes / 2, MAX_SPARE_FILE_BYTES);
    if (fd >= 0) {
        header = spill_remap(fd, HEADER + capacity);
        return header ? items_of(header, capacity, fd) : move(items, allocate(capacity, true));
    }
    struct large_header *file =
        belongs_in_file(capacity, header->capacity) ? spill_map(HEADER + capacity, &fd) : NULL;
    if (file)
        return move(items, items_of(file, capacity, fd));
    spill_count_memory(-counted(header->capacity));
    return items_of(g_realloc(header, HEADER + capacity), capacity, -1);
}

static void merge(const char *left, const char *right, const char *end, char *to, size_t item_size,
                  GCompareFunc compare)
{
    const char *middle = right;
    for (; left < middle && right < end; to += item_size) {
        const char **next = compare(left, right) <= 0 ? &left : &right;
        memcpy(to, *next, item_size);
        *next += item_size;
    }
    memcpy(mempcpy(to, left, (size_t)(middle - left)), right, (size_t)(end - right));
}

void large_sort(void *items, size_t count, size_t item_size, GCompareFunc compare)
{
    size_t size = count * item_size;
    size_t run = spill_allows_memory(size) ? size : SORTED_RUN_BYTES / item_size * item_size;
    char *from = items;
    for (size_t at = 0; at < size; at += run)
        qsort(from + at, MIN(run, size - at) / item_size, item_size, compare);
    if (run >= size)
        return;
    SCOPED_LARGE char *spare = large_new(char, size);
    for (char *to = spare; run < size; run *= 2) {
        for (size_t at = 0; at < size; at += 2 * run)
            merge(from + at, from + MIN(at + run, size), from + MIN(at + 2 * run, size), to + at,
                  item_size, compare);
        char *merged = to;
        to = from;
        from = merged;
    }
    if (from != items)
        memcpy(items, from, size);
}
