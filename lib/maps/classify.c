#include "maps/classify.h"

#include <string.h>

#include "arch_copy.h"
#include "base/cursor.h"
#include "base/sentences.h"
#include "inject/area.h"
#include "maps/allocator.h"
#include "maps/stacks.h"
#include "process/memory.h"
#include "process/page_map.h"
#include "ruby/versions.h"

#define TRANSIENT_HEAP_SIZE (32U << 20)
#define TRANSIENT_BLOCK_SIZE (32U << 10)

struct classifier {
    struct address_space *space;
    struct claims *claims;
};

static struct region_use named_use(enum region_kind kind, const char *name)
{
    return (struct region_use){kind, g_intern_string(name), 0};
}

/* A snapshot leaves a page of data and a page of code. */
static void claim_launchers(const struct classifier *classifier)
{
    const struct address_space *space = classifier->space;
    for (guint i = 0; i < space->maps->len; i++) {
        const struct mapping *mapping = &g_array_index(space->maps, struct mapping, i);
        if (mapping->executable && !mapping->inode &&
            process_word(space->process, mapping->start) ==
                cursor_u64(&(struct cursor){launcher_code, sizeof(uint64_t), false}))
            claims_add(classifier->claims, mapping->start - PAGE_BYTES, mapping->start + PAGE_BYTES,
                       named_use(KIND_MEMPROF, "snapshots"));
    }
}

static void claim_own(const struct classifier *classifier)
{
    claim_launchers(classifier);
    const GArray *areas = classifier->space->areas;
    for (guint i = 0; i < areas->len; i++) {
        const struct area *area = &g_array_index(areas, struct area, i);
        claims_add(classifier->claims, area->address, area->address + AREA_SIZE,
                   named_use(KIND_MEMPROF, "agent"));
        claims_add(classifier->claims, area->undo_log.tables,
                   area->undo_log.tables + area->undo_log.tables_size,
                   named_use(KIND_MEMPROF, "tables"));
    }
}

static void claim_modules(const struct classifier *classifier)
{
    const GArray *modules = classifier->space->modules;
    for (guint i = 0; i < modules->len; i++) {
        const struct opened_module *module = &g_array_index(modules, struct opened_module, i);
        /* Ruby 2.6 to 3.2 can compile methods into libraries. */
        enum region_kind kind = strstr(module->path, "/_ruby_mjit_") ? KIND_JIT : KIND_IMAGE;
        claims_add(classifier->claims, module->start, module->end,
                   (struct region_use){kind, g_intern_string(module->path), i + 1});
    }
}

static void claim_heap_page(void *context, const struct heap_page_copy *page)
{
    const struct classifier *classifier = context;
    claims_add(classifier->claims, page->start, page->end, named_use(KIND_RUBY_HEAP, "pages"));
}

static void add_heap_page(void *context, const struct heap_page_copy *page)
{
    const struct classifier *classifier = context;
    struct ruby_heap_usage *heap = &classifier->space->heap;
    uint64_t live = 0;
    for (uint64_t i = 0; i < page->slots.slot_count; i++)
        live += heap_slot_is_live(page, page->bytes + i * page->slots.slot_size);
    heap->pages++;
    heap->live_slots += live;
    heap->free_slots += page->slots.slot_count - live;
    heap->live_bytes += live * page->slots.slot_size;
    heap->free_bytes += page->slots.slot_count
                            ? (page->slots.slot_count - live) * page->slots.slot_size
                            : page->end - page->start;
    claim_heap_page(context, page);
}

static void claim_ruby_heap(struct classifier *classifier)
{
    struct address_space *space = classifier->space;
    struct ruby_heap_usage *heap = &space->heap;
    /* The list of pages can move while it is looked for. */
    for (int attempt = 0; attempt < 3 && !heap->known; attempt++) {
        *heap = (struct ruby_heap_usage){0};
        heap->known =
            heap_layout_find(space->vm, &heap->layout) &&
            (space->sizes_only
                 ? heap_pages_list(space->process, &heap->layout, claim_heap_page, classifier)
                 : heap_pages_visit(space->process, &heap->layout, add_heap_page, classifier));
    }
    if (!heap->known)
        sentences_add(space->warnings,
                      "Ruby's heap pages were not found, so they count as malloc or other");
}

static bool is_anonymous_code(const struct mapping *mapping)
{
    return mapping->executable && !mapping->inode &&
           (!*mapping->path || g_str_has_prefix(mapping->path, "[anon:"));
}

/* A JIT reserves its whole region at once, and makes it executable page by page from the start. */
static void claim_jit_code(const struct classifier *classifier)
{
    const GArray *maps = classifier->space->maps;
    uint64_t reserved_until = 0;
    for (guint i = 0; i < maps->len; i++) {
        const struct mapping *mapping = &g_array_index(maps, struct mapping, i);
        bool is_free = !claims_include(classifier->claims, mapping->start);
        bool is_reserve = mapping->start == reserved_until && !mapping->inode &&
                          !mapping->readable && mapping->end - mapping->start > (1U << 20);
        if (!is_free ||
            !(is_anonymous_code(mapping) || is_reserve || strstr(mapping->path, "jit_reserve")))
            continue;
        claims_add(classifier->claims, mapping->start, mapping->end,
                   named_use(KIND_JIT, mapping->readable ? "code" : "reserved"));
        reserved_until = mapping->end;
    }
}

static void claim_program_break(const struct classifier *classifier)
{
    const GArray *maps = classifier->space->maps;
    for (guint i = 0; i < maps->len; i++) {
        const struct mapping *mapping = &g_array_index(maps, struct mapping, i);
        if (g_str_equal(mapping->path, "[heap]"))
            claims_add(classifier->claims, mapping->start, mapping->end,
                       (struct region_use){.kind = KIND_MALLOC});
    }
}

/* In the transient heap, a block's second word points to the next block of its list, if any. */
static bool is_transient_heap(const struct process *process, uint64_t start)
{
    int linked = 0;
    for (uint64_t block = 0; block < TRANSIENT_HEAP_SIZE; block += TRANSIENT_HEAP_SIZE / 8) {
        uint64_t next = process_word(process, start + block + sizeof(next)) - start;
        linked += next < TRANSIENT_HEAP_SIZE && next % TRANSIENT_BLOCK_SIZE == 0;
    }
    return linked >= 6;
}

/* Ruby 2.6 to 3.2 keep young objects' contents in a transient heap, which may be from malloc. */
static void claim_transient_heap(const struct classifier *classifier)
{
    const struct address_space *space = classifier->space;
    SCOPED(page_map) pages = page_map_open(space->process);
    for (guint i = 0; i < space->maps->len; i++) {
        const struct mapping *mapping = &g_array_index(space->maps, struct mapping, i);
        if (!mapping_is_searchable(mapping))
            continue;
        for (uint64_t at = claims_next_free(classifier->claims, mapping->start, mapping->end);
             mapping->end - at >= TRANSIENT_HEAP_SIZE;
             at = claims_next_free(classifier->claims, at + PAGE_BYTES, mapping->end)) {
            if (page_map_state(pages, at) != PAGE_ABSENT && is_transient_heap(space->process, at)) {
                claims_add(classifier->claims, at, at + TRANSIENT_HEAP_SIZE,
                           named_use(KIND_OTHER, TRANSIENT_HEAP));
                return;
            }
        }
    }
}

/* What is known for certain comes first, and what is recognised by its shape after it. */
void classify_claim_all(struct address_space *space, struct claims *claims)
{
    struct classifier *classifier = &(struct classifier){space, claims};
    claim_own(classifier);
    claim_modules(classifier);
    claim_ruby_heap(classifier);
    stacks_claim_threads(space->process, space->maps, claims);

    SCOPED(page_map) pages = page_map_open(space->process);
    struct malloc_search search = {.process = space->process,
                                   .maps = space->maps,
                                   .allocator = opened_modules_exporter(space->modules, "malloc"),
                                   .claims = claims,
                                   .usage = &space->malloc,
                                   .pages = pages,
                                   .sizes_only = space->sizes_only};
    allocator_read(&search, space->warnings);
    claim_program_break(classifier);
    claim_jit_code(classifier);
    stacks_claim_spare(space->maps, claims);
    if (malloc_is_glibc(&space->malloc))
        glibc_read_mapped_blocks(&search);
    if (version_traits(space->vm->series).has_transient_heap)
        claim_transient_heap(classifier);
}
