#include "agent/ruby/heap_layout.h"

#define OBJECT_SPACE_SEARCHED 4096
#define PAGES_SAMPLED 64
#define MAX_SLOT_SIZE 1024
#define ATTEMPTS 8

uint64_t gc_count_address(void)
{
    const struct pointer_path *path = &VM.gc_count;
    if (path->kind != PATH_ABSOLUTE)
        return 0;
    uint64_t address = path->root;
    for (uint32_t load = 0; load < path->loads; load++)
        address = word_at(address + path->offsets[load]);
    return address + path->offsets[path->loads];
}

const uint64_t *heap_pages(const struct heap_layout *layout, uint64_t *count)
{
    const uint64_t *array = (const uint64_t *)word_at(layout->list);
    *count = layout->counted_array ? array[0] : word_at(layout->list + sizeof(uint64_t));
    return layout->counted_array ? array + 2 : array;
}

static bool list_holds(const struct heap_layout *layout, uint64_t page)
{
    if (!is_readable(layout->list, 16) || !is_readable(word_at(layout->list), 16))
        return false;
    uint64_t count;
    const uint64_t *pages = heap_pages(layout, &count);
    if (count > HEAP_MAX_PAGES)
        return false;

    bool found = false;
    for (uint64_t i = 0; i < count; i++) {
        uint64_t place = (uint64_t)&pages[i];
        if ((i == 0 || place % PAGE_BYTES == 0) && !is_readable(place, sizeof(*pages)))
            return false;
        if (pages[i] < PAGE_BYTES || pages[i] % 8)
            return false;
        found |= pages[i] == page;
    }
    return found;
}

static bool page_holds(const struct heap_layout *layout, uint64_t header, VALUE object)
{
    struct heap_page page;
    return heap_page_decode(layout, (const uint8_t *)header, &page) && page.slot_count &&
           object - page.start < (uint64_t)page.slot_count * page.slot_size &&
           (object - page.start) % page.slot_size == 0;
}

/* A free list or a count of free slots can pass for the real member on one page, but not on all. */
static bool fits_other_pages(const struct heap_layout *layout)
{
    uint64_t count;
    const uint64_t *pages = heap_pages(layout, &count);
    for (uint64_t i = 0; i < count; i += count / PAGES_SAMPLED + 1) {
        struct heap_page page;
        if (!is_readable(pages[i], HEAP_PAGE_HEADER_SIZE) ||
            !heap_page_decode(layout, (const uint8_t *)pages[i], &page))
            return false;
        uint64_t body = page.start & ~(uint64_t)(layout->page_size - 1);
        if (page.slot_count && (!is_readable(body, 8) || word_at(body) != pages[i]))
            return false;
    }
    return true;
}

static bool find_page_members(struct heap_layout *layout, uint64_t header, VALUE object)
{
    for (int sized = 1; sized >= 0; sized--) {
        layout->sized_slots = sized;
        for (uint16_t start = 0; start < HEAP_PAGE_HEADER_SIZE; start += 8) {
            for (uint16_t count = 0; count < HEAP_PAGE_HEADER_SIZE; count += 2) {
                layout->page_start = start;
                layout->page_slot_count = count;
                if (page_holds(layout, header, object) && fits_other_pages(layout))
                    return true;
            }
        }
    }
    return false;
}

/* A page is aligned to its size and starts with a pointer to its header, which points back. */
static uint64_t page_header_of(VALUE object, uint32_t page_size)
{
    uint64_t body = object & ~(uint64_t)(page_size - 1);
    if (!is_readable(body, 8) || !is_readable(word_at(body), HEAP_PAGE_HEADER_SIZE))
        return 0;
    for (uint32_t offset = 0; offset < HEAP_PAGE_HEADER_SIZE; offset += 8) {
        if (word_at(word_at(body) + offset) - body - 1 < MAX_SLOT_SIZE)
            return word_at(body);
    }
    return 0;
}

void heap_layout_learn(VALUE object)
{
    if (control.learned.heap_attempts >= ATTEMPTS || !gc_count_address())
        return;
    control.learned.heap_attempts++;
    uint64_t object_space = gc_count_address() - VM.gc_count.offsets[VM.gc_count.loads];

    for (uint32_t page_size = 1U << 14; page_size <= 1U << 16; page_size *= 2) {
        uint64_t header = page_header_of(object, page_size);
        for (uint32_t guess = 0; header && guess < 2 * OBJECT_SPACE_SEARCHED / 8; guess++) {
            struct heap_layout layout = {.list = object_space + (uint64_t)guess / 2 * 8,
                                         .counted_array = guess % 2,
                                         .page_size = page_size};
            if (list_holds(&layout, header) && find_page_members(&layout, header, object)) {
                /* The host may be reading, and takes the layout as whole once it has a list. */
                uint64_t list = layout.list;
                layout.list = 0;
                control.learned.heap = layout;
                ATOMIC_STORE(control.learned.heap.list, list);
                return;
            }
        }
    }
}
