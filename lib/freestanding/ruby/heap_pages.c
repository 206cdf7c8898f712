#include "freestanding/ruby/heap_pages.h"

#define WORD sizeof(uint64_t)
#define OBJECT_SPACE_SEARCHED 4096
#define PAGES_SAMPLED 64
/* Old Rubies end a page early, so that malloc's own header fits in the same aligned block. */
#define MAX_MALLOC_OVERHEAD 64
/* Almost any bits describe one huge slot, so without this a wrong layout can fit by chance. */
#define MIN_SLOTS_PER_PAGE 16

bool heap_layout_is_valid(const struct heap_layout *layout)
{
    return layout->list && layout->slots.step && layout->slots.smallest >= MIN_SLOT_SIZE &&
           layout->page_size >= HEAP_MIN_PAGE_SIZE && layout->page_size <= HEAP_MAX_PAGE_SIZE &&
           !(layout->page_size & (layout->page_size - 1)) &&
           layout->page_start <= HEAP_PAGE_HEADER_SIZE - WORD &&
           layout->page_slot_count <= HEAP_PAGE_HEADER_SIZE - sizeof(uint16_t);
}

uint64_t heap_page_array(const struct memory_reader *memory, const struct heap_layout *layout,
                         uint64_t *count)
{
    uint64_t array = memory_word(memory, layout->list);
    *count = array ? memory_word(memory, layout->counted_array ? array : layout->list + WORD) : 0;
    if (*count > HEAP_MAX_PAGES)
        *count = 0;
    if (!*count)
        return 0;
    return layout->counted_array ? array + 2 * WORD : array;
}

bool heap_page_read_header(const struct memory_reader *memory, uint64_t address,
                           struct heap_page_header *header)
{
    header->address = address;
    return MEMORY_READ(memory, address, header->words);
}

bool heap_page_decode(const struct heap_layout *layout, const uint64_t *words,
                      struct heap_page *page)
{
    const uint8_t *header = (const uint8_t *)words;
    uint16_t slot_size = layout->slots.smallest;
    uint16_t slot_count;
    if (layout->sized_slots)
        __builtin_memcpy(&slot_size, header, sizeof(slot_size));
    __builtin_memcpy(&slot_count, header + layout->page_slot_count, sizeof(slot_count));
    __builtin_memcpy(&page->start, header + layout->page_start, sizeof(page->start));
    page->slot_size = slot_size;
    page->slot_count = slot_count;
    if (slot_count == 0)
        return layout->sized_slots;

    /* The slots fill the body, except for its first word and for alignment. */
    uint64_t begin = page->start & (layout->page_size - 1);
    uint64_t end = begin + (uint64_t)slot_count * slot_size;
    return begin % WORD == 0 && begin >= WORD && begin <= WORD + slot_size &&
           end <= layout->page_size && end + slot_size + MAX_MALLOC_OVERHEAD > layout->page_size &&
           slot_size >= layout->slots.smallest && slot_size % layout->slots.step == 0 &&
           slot_count >= MIN_SLOTS_PER_PAGE;
}

/* A body is aligned to its size and starts with a pointer to its header, which points back. */
uint64_t heap_page_body(const struct memory_reader *memory, const struct heap_page_header *header)
{
    for (size_t i = 0; i < HEAP_PAGE_HEADER_SIZE / WORD; i++) {
        uint64_t body = header->words[i] & ~(uint64_t)(HEAP_MIN_PAGE_SIZE - 1);
        if (body && header->words[i] - body < PAGE_BYTES &&
            memory_word(memory, body) == header->address)
            return body;
    }
    return 0;
}

/* A guess at the layout, and the array that it leads to. */
struct candidate {
    const struct memory_reader *memory;
    struct heap_layout layout;
    uint64_t array;
    uint64_t count;
};

static uint64_t header_address(const struct candidate *candidate, uint64_t index)
{
    return memory_word(candidate->memory, candidate->array + index * WORD);
}

static uint64_t header_of_slot(const struct candidate *candidate, uint64_t slot)
{
    return memory_word(candidate->memory, slot & ~(uint64_t)(candidate->layout.page_size - 1));
}

typedef bool page_test_fn(struct candidate *candidate, const struct heap_page_header *header);

/*
 * Whether the test gives `result` for some sampled page. An unreadable header fails the test. It is
 * not inlined, since a header for each call would overfill a frame on a Fiber's small stack.
 */
__attribute__((noinline)) static bool some_sample_gives(struct candidate *candidate,
                                                        page_test_fn *test, bool result)
{
    for (uint64_t i = 0; i < candidate->count; i += candidate->count / PAGES_SAMPLED + 1) {
        struct heap_page_header header;
        bool is_read =
            heap_page_read_header(candidate->memory, header_address(candidate, i), &header);
        if ((is_read && test(candidate, &header)) == result)
            return true;
    }
    return false;
}

static bool has_body(struct candidate *candidate, const struct heap_page_header *header)
{
    return heap_page_body(candidate->memory, header) != 0;
}

static bool fits_layout(struct candidate *candidate, const struct heap_page_header *header)
{
    struct heap_page page;
    return heap_page_decode(&candidate->layout, header->words, &page) &&
           (!page.slot_count || header_of_slot(candidate, page.start) == header->address);
}

/* The free list or the count of free slots can pass for the real member on one page, not on all. */
static bool find_offsets(struct candidate *candidate, const struct heap_page_header *header)
{
    struct heap_layout *layout = &candidate->layout;
    for (uint16_t start = 0; start < HEAP_PAGE_HEADER_SIZE; start += WORD) {
        for (uint16_t count = 0; count < HEAP_PAGE_HEADER_SIZE; count += sizeof(uint16_t)) {
            layout->page_start = start;
            layout->page_slot_count = count;
            struct heap_page page;
            if (heap_page_decode(layout, header->words, &page) && page.slot_count &&
                !some_sample_gives(candidate, fits_layout, false))
                return true;
        }
    }
    return false;
}

/* Completes the layout from one header. It fails for a page that is not in use. */
static bool infer_layout(struct candidate *candidate, const struct heap_page_header *header)
{
    for (uint32_t size = HEAP_MAX_PAGE_SIZE; size >= HEAP_MIN_PAGE_SIZE; size /= 2) {
        for (int sized = 1; sized >= 0; sized--) {
            candidate->layout.page_size = size;
            candidate->layout.sized_slots = (uint8_t)sized;
            if (find_offsets(candidate, header))
                return true;
        }
    }
    return false;
}

static bool holds_object(const struct candidate *candidate, VALUE object)
{
    struct heap_page_header header;
    struct heap_page page;
    if (!heap_page_read_header(candidate->memory, header_of_slot(candidate, object), &header) ||
        !heap_page_decode(&candidate->layout, header.words, &page) ||
        object - page.start >= (uint64_t)page.slot_count * page.slot_size ||
        (object - page.start) % page.slot_size)
        return false;
    /* The agent later reads the array unchecked, so each entry must at least be a pointer. */
    bool is_listed = false;
    for (uint64_t i = 0; i < candidate->count; i++) {
        uint64_t listed = header_address(candidate, i);
        if (listed < PAGE_BYTES || listed % WORD)
            return false;
        is_listed |= listed == header.address;
    }
    return is_listed;
}

bool heap_layout_search(const struct memory_reader *memory, uint64_t object_space,
                        struct slot_sizes slots, VALUE object, struct heap_layout *layout)
{
    uint64_t longest = 0;
    for (uint64_t guess = 0; guess < 2 * (OBJECT_SPACE_SEARCHED / WORD); guess++) {
        struct candidate candidate = {.memory = memory,
                                      .layout = {.list = object_space + guess / 2 * WORD,
                                                 .counted_array = guess % 2,
                                                 .slots = slots}};
        candidate.array = heap_page_array(memory, &candidate.layout, &candidate.count);
        if (candidate.count <= longest || some_sample_gives(&candidate, has_body, false) ||
            !some_sample_gives(&candidate, infer_layout, true) ||
            (object && !holds_object(&candidate, object)))
            continue;
        longest = candidate.count;
        *layout = candidate.layout;
        if (object)
            break;
    }
    return longest > 0;
}
