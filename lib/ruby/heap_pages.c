#include "ruby/heap_pages.h"

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "process/memory.h"
#include "ruby/backend.h"
#include "ruby/versions.h"

#define TIMEOUT SECONDS(60)
#define SAMPLED_PAGES 256

static uint64_t *read_page_list(const struct memory_reader *memory,
                                const struct heap_layout *layout, uint64_t *count)
{
    uint64_t array = heap_page_array(memory, layout, count);
    g_autofree uint64_t *pages = array ? g_new(uint64_t, *count) : NULL;
    return pages && memory_read(memory, array, pages, *count * sizeof(*pages))
               ? g_steal_pointer(&pages)
               : NULL;
}

/* The process edits the list as it runs. Reading it twice shows whether this copy is whole. */
static uint64_t *read_steady_page_list(const struct memory_reader *memory,
                                       const struct heap_layout *layout, uint64_t *count)
{
    for (int attempt = 0; attempt < 100; attempt++) {
        uint64_t second_count = 0;
        g_autofree uint64_t *first = read_page_list(memory, layout, count);
        g_autofree uint64_t *second = read_page_list(memory, layout, &second_count);
        if (!first && !second)
            break;
        if (first && second && *count == second_count &&
            memcmp(first, second, *count * sizeof(*first)) == 0)
            return g_steal_pointer(&first);
    }
    return NULL;
}

/* False if the page was released after it was listed. With no `buffer`, it copies no slot. */
static bool copy_page(const struct memory_reader *memory, const struct heap_layout *layout,
                      uint64_t header_address, uint8_t *buffer, struct heap_page_copy *page)
{
    struct heap_page_header header;
    *page = (struct heap_page_copy){.header = header_address, .is_live = slot_is_live};
    if (!heap_page_read_header(memory, header_address, &header) ||
        !heap_page_decode(layout, header.words, &page->slots))
        return false;
    page->start = page->slots.slot_count ? page->slots.start & ~(uint64_t)(layout->page_size - 1)
                                         : heap_page_body(memory, &header);
    page->end = page->start + layout->page_size;
    if (!page->slots.slot_count)
        return true;
    if (!buffer)
        return memory_word(memory, page->start) == header_address;
    uint64_t before = page->slots.start - page->start;
    page->bytes = buffer + before;
    return memory_read(memory, page->start, buffer,
                       before + (uint64_t)page->slots.slot_count * page->slots.slot_size) &&
           memcmp(buffer, &header_address, sizeof(header_address)) == 0;
}

static bool visit_pages(const struct process *process, const struct heap_layout *layout,
                        bool with_slots, heap_page_fn *visit, void *context)
{
    if (!heap_layout_is_valid(layout))
        return false;
    struct memory_reader memory = process_raw_reader(process);
    uint64_t deadline = clock_monotonic() + TIMEOUT;
    uint64_t count = 0;
    g_autofree uint64_t *pages = read_steady_page_list(&memory, layout, &count);
    g_autofree uint8_t *buffer = with_slots ? g_malloc(HEAP_MAX_PAGE_SIZE) : NULL;
    uint64_t released = 0;
    for (uint64_t i = 0; pages && i < count && released <= count / 2; i++) {
        struct heap_page_copy page;
        if (!copy_page(&memory, layout, pages[i], buffer, &page))
            released++;
        else if (page.start)
            visit(context, &page);
        if (clock_monotonic() > deadline)
            return false;
    }
    return pages && released <= count / 2 && process_is_same_program(process);
}

bool yarv_visit_heap(const struct process *process, const struct heap_layout *layout,
                     heap_page_fn *visit, void *context)
{
    return visit_pages(process, layout, true, visit, context);
}

bool yarv_list_heap(const struct process *process, const struct heap_layout *layout,
                    heap_page_fn *visit, void *context)
{
    return visit_pages(process, layout, false, visit, context);
}

bool yarv_find_heap(const struct ruby_vm *vm, struct heap_layout *layout)
{
    /* Ruby 4.1 has pages for each Ractor, so a list could have the right shape and be partial. */
    if (!version_is_tested(vm->series)) {
        log_debug("heap: not searched for, since Ruby %s is untested", vm->version);
        return false;
    }
    struct module_code code = ruby_vm_code(vm);
    struct pointer_path path = code_returned_member(&code, ruby_vm_symbol(vm, "rb_gc_count"));
    struct memory_reader memory = process_raw_reader(vm->process);
    uint64_t space;
    if (!process_follow_path(vm->process, &path, &space) || !space ||
        !heap_layout_search(&memory, space, version_object_traits(vm->series).slots, 0, layout)) {
        log_debug("heap: no list of pages in the object space at 0x%" PRIx64, space);
        return false;
    }
    log_debug("heap: the list of pages is at +%" PRIu64 " of the object space at 0x%" PRIx64
              "; pages have %u bytes, and headers `start` at +%u and `total_slots` at +%u",
              layout->list - space, space, layout->page_size, layout->page_start,
              layout->page_slot_count);
    return true;
}

bool heap_layout_find(const struct ruby_vm *vm, struct heap_layout *layout)
{
    return ruby_backend(vm->series)->find_heap(vm, layout);
}

bool heap_pages_visit(const struct process *process, const struct heap_layout *layout,
                      heap_page_fn *visit, void *context)
{
    return ruby_backend_by_id(layout->backend)->visit_heap(process, layout, visit, context);
}

bool heap_pages_list(const struct process *process, const struct heap_layout *layout,
                     heap_page_fn *visit, void *context)
{
    return ruby_backend_by_id(layout->backend)->list_heap(process, layout, visit, context);
}

bool heap_extent_estimate(const struct ruby_vm *vm, struct heap_extent *size)
{
    struct heap_layout layout;
    if (!heap_layout_find(vm, &layout) || !heap_layout_is_valid(&layout))
        return false;
    struct memory_reader memory = process_raw_reader(vm->process);
    uint64_t count = 0;
    uint64_t array = heap_page_array(&memory, &layout, &count);
    uint64_t samples = MIN(count, SAMPLED_PAGES);
    struct heap_extent sum = {0};
    for (uint64_t i = 0; i < samples; i++) {
        uint64_t address = process_word(vm->process, array + i * count / samples * sizeof(address));
        struct heap_page_header header;
        struct heap_page page;
        if (heap_page_read_header(&memory, address, &header) &&
            heap_page_decode(&layout, header.words, &page) && page.slot_count) {
            sum.bytes += layout.page_size;
            sum.slots += page.slot_count;
        }
    }
    if (!sum.slots)
        return false;
    *size = (struct heap_extent){sum.bytes * count / samples, sum.slots * count / samples};
    return true;
}
