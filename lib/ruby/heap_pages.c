#include "ruby/heap_pages.h"

#include <string.h>

#include "base/clock.h"
#include "process/memory.h"
#include "ruby/ruby18/description.h"
#include "ruby/versions.h"

#define TIMEOUT SECONDS(60)
#define MIN_PAGE_SIZE (1U << 14)
#define OBJECT_SPACE_SEARCHED 4096
#define PAGES_SAMPLED 32

bool heap_layout_accept(const struct heap_layout *given, struct heap_layout *layout)
{
    const uint8_t *bytes = (const uint8_t *)given;
    *layout = (struct heap_layout){
        .list = given->list,
        .counted_array = bytes[offsetof(struct heap_layout, counted_array)] != 0,
        .sized_slots = bytes[offsetof(struct heap_layout, sized_slots)] != 0,
        .page_start = given->page_start,
        .page_slot_count = given->page_slot_count,
        .page_size = given->page_size,
        .block_count = given->block_count};
    if (layout->block_count)
        return layout->list != 0;
    return layout->list && layout->page_size <= HEAP_MAX_PAGE_SIZE &&
           __builtin_popcount(layout->page_size) == 1 &&
           layout->page_start <= HEAP_PAGE_HEADER_SIZE - sizeof(uint64_t) &&
           layout->page_slot_count <= HEAP_PAGE_HEADER_SIZE - sizeof(uint16_t);
}

/* The address of the array of pointers to page headers, or 0. */
static uint64_t locate_page_list(const struct process *process, const struct heap_layout *layout,
                                 uint64_t *count)
{
    uint64_t array = process_word(process, layout->list);
    *count = process_word(process, layout->counted_array ? array : layout->list + sizeof(array));
    if (!array || *count == 0 || *count > HEAP_MAX_PAGES)
        return 0;
    return layout->counted_array ? array + 2 * sizeof(uint64_t) : array;
}

static uint64_t *read_page_list(const struct process *process, const struct heap_layout *layout,
                                uint64_t *count)
{
    uint64_t array = locate_page_list(process, layout, count);
    g_autofree uint64_t *pages = array ? g_new(uint64_t, *count) : NULL;
    return pages && process_peek(process, array, pages, *count * sizeof(*pages))
               ? g_steal_pointer(&pages)
               : NULL;
}

/* The process edits the list as it runs. Reading it twice shows whether this copy is whole. */
static uint64_t *read_steady_page_list(const struct process *process,
                                       const struct heap_layout *layout, uint64_t *count)
{
    for (int attempt = 0; attempt < 100; attempt++) {
        uint64_t second_count = 0;
        g_autofree uint64_t *first = read_page_list(process, layout, count);
        g_autofree uint64_t *second = read_page_list(process, layout, &second_count);
        if (!first && !second)
            break;
        if (first && second && *count == second_count &&
            memcmp(first, second, *count * sizeof(*first)) == 0)
            return g_steal_pointer(&first);
    }
    return NULL;
}

struct header_copy {
    uint64_t address;
    uint64_t words[HEAP_PAGE_HEADER_SIZE / sizeof(uint64_t)];
};

static bool read_header(const struct process *process, uint64_t address, struct header_copy *header)
{
    header->address = address;
    return process_peek(process, address, header->words, sizeof(header->words));
}

/* A page is aligned to its size and starts with a pointer to its header, which points back. */
static uint64_t body_of(const struct process *process, const struct header_copy *header)
{
    for (size_t i = 0; i < G_N_ELEMENTS(header->words); i++) {
        uint64_t body = header->words[i] & ~(uint64_t)(MIN_PAGE_SIZE - 1);
        if (body && header->words[i] - body < PAGE_BYTES &&
            process_word(process, body) == header->address)
            return body;
    }
    return 0;
}

/* False if the page was released after it was listed. */
static bool copy_page(const struct process *process, const struct heap_layout *layout,
                      uint64_t header_address, uint8_t *buffer, struct heap_page_copy *page)
{
    struct header_copy header;
    *page = (struct heap_page_copy){0};
    if (!read_header(process, header_address, &header) ||
        !heap_page_decode(layout, (const uint8_t *)header.words, &page->slots))
        return false;
    page->start = page->slots.slot_count ? page->slots.start & ~(uint64_t)(layout->page_size - 1)
                                         : body_of(process, &header);
    page->end = page->start + layout->page_size;
    if (!page->slots.slot_count)
        return true;
    uint64_t before = page->slots.start - page->start;
    page->bytes = buffer + before;
    return process_peek(process, page->start, buffer,
                        before + (uint64_t)page->slots.slot_count * page->slots.slot_size) &&
           memcmp(buffer, &header_address, sizeof(header_address)) == 0;
}

bool heap_pages_visit(const struct process *process, const struct heap_layout *layout,
                      heap_page_fn *visit, void *context)
{
    if (layout->block_count)
        return ruby18_blocks_visit(process, layout, visit, context);
    uint64_t deadline = clock_monotonic() + TIMEOUT;
    uint64_t count = 0;
    g_autofree uint64_t *pages = read_steady_page_list(process, layout, &count);
    g_autofree uint8_t *buffer = g_malloc(HEAP_MAX_PAGE_SIZE);
    uint64_t released = 0;
    for (uint64_t i = 0; pages && i < count && released <= count / 2; i++) {
        struct heap_page_copy page;
        if (!copy_page(process, layout, pages[i], buffer, &page))
            released++;
        else if (page.start)
            visit(context, &page);
        if (clock_monotonic() > deadline)
            return false;
    }
    return pages && released <= count / 2 && process_is_same_program(process);
}

struct page_sample {
    struct header_copy headers[PAGES_SAMPLED];
    uint64_t bodies[PAGES_SAMPLED];
    size_t count;
};

/* Gives the length of the list, or 0 if it is no list of pages. */
static uint64_t sample_pages(const struct process *process, const struct heap_layout *layout,
                             struct page_sample *sample)
{
    uint64_t count;
    uint64_t array = locate_page_list(process, layout, &count);
    sample->count = 0;
    for (uint64_t i = 0; array && i < count; i += count / PAGES_SAMPLED + 1) {
        struct header_copy *header = &sample->headers[sample->count];
        if (!read_header(process, process_word(process, array + i * sizeof(array)), header))
            return 0;
        sample->bodies[sample->count] = body_of(process, header);
        if (!sample->bodies[sample->count++])
            return 0;
    }
    return array ? count : 0;
}

/* A free list or a count of free slots can pass for the real member on one page, but not on all. */
static bool fits_sample(const struct heap_layout *layout, const struct page_sample *sample)
{
    bool any_slots = false;
    for (size_t i = 0; i < sample->count; i++) {
        struct heap_page page;
        if (!heap_page_decode(layout, (const uint8_t *)sample->headers[i].words, &page) ||
            (page.slot_count && page.start - sample->bodies[i] >= PAGE_BYTES))
            return false;
        any_slots |= page.slot_count != 0;
    }
    return any_slots;
}

static bool find_page_members(struct heap_layout *layout, const struct page_sample *sample)
{
    for (uint32_t size = HEAP_MAX_PAGE_SIZE; size >= MIN_PAGE_SIZE; size /= 2) {
        layout->page_size = size;
        for (uint16_t start = 0; start < HEAP_PAGE_HEADER_SIZE; start += sizeof(uint64_t)) {
            layout->page_start = start;
            for (uint16_t guess = 0; guess < HEAP_PAGE_HEADER_SIZE; guess++) {
                layout->sized_slots = guess % 2 == 0;
                layout->page_slot_count = guess / 2 * sizeof(uint16_t);
                if (fits_sample(layout, sample))
                    return true;
            }
        }
    }
    return false;
}

static uint64_t find_object_space(const struct ruby_vm *vm)
{
    struct module_code code = ruby_vm_code(vm);
    struct pointer_path path = code_returned_member(&code, ruby_vm_symbol(vm, "rb_gc_count"));
    uint64_t address;
    return process_follow_path(vm->process, &path, &address) ? address : 0;
}

bool heap_layout_find(const struct ruby_vm *vm, struct heap_layout *layout)
{
    if (vm->series == SERIES_1_8) {
        struct ruby18_description found = ruby18_variables(vm);
        *layout = (struct heap_layout){.list = found.blocks, .block_count = found.block_count};
        return layout->list != 0;
    }
    /* Ruby 4.1 has other slot sizes, and pages for each Ractor: a list could pass and be partial.
     */
    if (!version_is_tested(vm->series))
        return false;
    uint64_t object_space = find_object_space(vm);
    g_autofree struct page_sample *sample = g_new(struct page_sample, 1);
    uint64_t longest = 0;
    for (uint64_t guess = 0; object_space && guess < 2 * OBJECT_SPACE_SEARCHED / 8; guess++) {
        struct heap_layout candidate = {.list = object_space + guess / 2 * 8,
                                        .counted_array = guess % 2};
        uint64_t length = sample_pages(vm->process, &candidate, sample);
        if (length > longest && find_page_members(&candidate, sample)) {
            longest = length;
            *layout = candidate;
        }
    }
    return longest > 0;
}
