#include "agent/ruby/heap_layout.h"

#include "freestanding/ruby/heap_pages.h"

#define MAX_ATTEMPTS 8

static uint64_t object_space(void)
{
    const struct pointer_path *path = &VM.gc_count;
    uint64_t address = path->root;
    for (uint32_t load = 0; load < path->loads; load++)
        address = word_at(address + path->offsets[load]);
    return address;
}

uint64_t gc_count_address(void)
{
    const struct pointer_path *path = &VM.gc_count;
    return path->kind == PATH_ABSOLUTE ? object_space() + path->offsets[path->loads] : 0;
}

/* `context` keeps the last page that was found readable, since each test is a system call. */
static bool read_guess(void *context, uint64_t address, void *buffer, size_t size)
{
    uint64_t *readable_page = context;
    bool is_known = address >= PAGE_BYTES && address / PAGE_BYTES == *readable_page &&
                    (address + size - 1) / PAGE_BYTES == *readable_page;
    if (!is_known && !is_readable(address, (uint32_t)size))
        return false;
    *readable_page = address / PAGE_BYTES;
    /* The agent's memcpy() goes byte by byte, and each page's entry in the array is read. */
    if (size == sizeof(uint64_t))
        *(uint64_t *)buffer = word_at(address);
    else
        __builtin_memcpy(buffer, (const void *)address, size);
    return true;
}

struct memory_reader careful_reader(uint64_t *readable_page)
{
    return (struct memory_reader){read_guess, readable_page};
}

void heap_layout_learn(VALUE object)
{
    if (control.learned.heap_attempts >= MAX_ATTEMPTS || !gc_count_address())
        return;
    control.learned.heap_attempts++;
    uint64_t readable_page = 0;
    struct memory_reader memory = careful_reader(&readable_page);
    struct heap_layout layout;
    if (!heap_layout_search(&memory, object_space(), VM.objects.slots, object, &layout))
        return;
    /* `list` is stored last, since the host takes the layout as complete once that is set. */
    uint64_t list = layout.list;
    layout.list = 0;
    control.learned.heap = layout;
    if (control.buffers.has_sized_slots && layout.sized_slots)
        control.learned.page_mask = -(uint64_t)layout.page_size;
    ATOMIC_STORE(control.learned.heap.list, list);
}
