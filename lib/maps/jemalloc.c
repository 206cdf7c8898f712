/*
 * jemalloc 5 describes each run of pages in an extent, and finds it through a radix tree with its
 * root in the library's data. A leaf has an entry for each page of a gigabyte. Counts as
 * `stats.allocated` does, so what a thread's cache holds is in use.
 */
#include "maps/malloc_usage.h"
#include "process/memory.h"

#define WORD sizeof(uint64_t)
#define LEAF_ENTRIES (1U << 18)
#define LEAF_SIZE (LEAF_ENTRIES * WORD)
#define PAGE_WORDS (PAGE_BYTES / WORD)
#define METADATA_BLOCK (2ULL << 20) /* and its alignment */
#define MAX_DATA_SIZE (64U << 20)
#define ENTRY_EXTENT_MASK 0x0000ffffffffffc0ULL
#define ENTRY_CLASS_SHIFT 48
#define ENTRY_IS_SLAB 1U
#define ENTRY_STATE 0x1cU /* 0 if it is active, and before 5.3 */
#define CLASS_BITS 8
#define FREE_COUNT_BITS 10
#define ARENA_BITS 12
#define SIZE_CLASSES 232

enum extent_state {
    EXTENT_ACTIVE,
    EXTENT_DIRTY,
    EXTENT_MUZZY,
};

struct extent {
    uint64_t bits;
    uint64_t address;
    uint64_t size;
};

struct found_extent {
    struct extent extent;
    uint64_t entry;
};

/* Where the size class lies in an extent's bits, after the state and before the free count. */
static const struct bit_layout {
    unsigned class_shift;
    unsigned state_bits;
} bit_layouts[] = {{20, 3} /* 5.3 */, {18, 2} /* 5.1 */, {17, 2} /* 5.0 */};

static uint64_t bit_field(uint64_t bits, unsigned shift, unsigned width)
{
    return bits >> shift & ((1U << width) - 1);
}

/* Size classes go up by the quantum, and from four quanta on there are four to each doubling. */
static uint64_t class_size(uint64_t index, unsigned quantum)
{
    if (quantum == 16 && index-- == 0)
        return 8;
    if (index < 4)
        return (index + 1) * quantum;
    return (uint64_t)quantum * (5 + index % 4) << (index / 4 - 1);
}

static void claim_metadata(const struct malloc_search *search, uint64_t address)
{
    const struct mapping *mapping = maps_find(search->maps, address);
    uint64_t block = address / METADATA_BLOCK * METADATA_BLOCK;
    if (mapping && !mapping->inode)
        claims_add(search->claims, MAX(block, mapping->start),
                   MIN(block + METADATA_BLOCK, mapping->end),
                   (struct region_use){KIND_MALLOC, g_intern_static_string("metadata"), 0});
}

/* An entry counts only for an extent's first page, which the extent's address must confirm. */
static void read_leaf_page(const struct malloc_search *search, uint64_t leaf, uint64_t first,
                           uint64_t count, GArray *found)
{
    uint64_t entries[PAGE_WORDS];
    if (!process_peek(search->process, leaf + first * WORD, entries, count * WORD))
        return;
    for (uint64_t i = 0, previous = 0; i < count; i++) {
        uint64_t place = entries[i] & ENTRY_EXTENT_MASK;
        struct found_extent next = {.entry = entries[i]};
        if (place && place != previous &&
            process_peek(search->process, place, &next.extent, sizeof(next.extent)) &&
            next.extent.address / PAGE_BYTES % LEAF_ENTRIES == first + i &&
            maps_find(search->maps, next.extent.address)) {
            next.extent.address -= next.extent.address % PAGE_BYTES;
            next.extent.size -= next.extent.size % PAGE_BYTES;
            g_array_append_val(found, next);
            g_array_append_vals(found, &(struct found_extent){.extent.address = place}, 1);
        }
        previous = place;
    }
}

static void read_leaf(const struct malloc_search *search, uint64_t leaf, GArray *found)
{
    guint before = found->len;
    for (uint64_t first = 0, count; first < LEAF_ENTRIES; first += count) {
        uint64_t address = leaf + first * WORD;
        count = MIN(PAGE_WORDS - address / WORD % PAGE_WORDS, LEAF_ENTRIES - first);
        if (page_map_state(search->pages, address) != PAGE_ABSENT)
            read_leaf_page(search, leaf, first, count, found);
    }
    for (uint64_t at = 0; found->len > before && at <= LEAF_SIZE; at += LEAF_SIZE)
        g_array_append_vals(found, &(struct found_extent){.extent.address = leaf + at}, 1);
}

static bool may_be_leaf(const GArray *maps, uint64_t address)
{
    const struct mapping *mapping = address % 64 == 0 ? maps_find(maps, address) : NULL;
    return mapping && !mapping->inode && mapping->writable && mapping->end - address >= LEAF_SIZE;
}

static void search_data(const struct malloc_search *search, uint64_t start, uint64_t end,
                        GArray *found)
{
    g_autoptr(GHashTable) tried = g_hash_table_new(NULL, NULL);
    for (uint64_t page = start / PAGE_BYTES * PAGE_BYTES; page < end; page += PAGE_BYTES) {
        uint64_t words[PAGE_WORDS];
        if (page_map_state(search->pages, page) == PAGE_ABSENT ||
            !process_peek(search->process, page, words, sizeof(words)))
            continue;
        for (size_t i = 0; i < PAGE_WORDS; i++) {
            if (may_be_leaf(search->maps, words[i]) && g_hash_table_add(tried, (void *)words[i]))
                read_leaf(search, words[i], found);
        }
    }
}

static const struct found_extent *found_at(const GArray *found, guint index)
{
    return &g_array_index(found, struct found_extent, index);
}

static bool is_active_slab(const struct found_extent *found)
{
    return (found->entry & (ENTRY_IS_SLAB | ENTRY_STATE)) == ENTRY_IS_SLAB;
}

/* The leaf has the size class of a slab too, so the right layout is the one that agrees. */
static const struct bit_layout *choose_layout(const GArray *found)
{
    for (size_t i = 0; i < G_N_ELEMENTS(bit_layouts); i++) {
        uint64_t slabs = 0, agreeing = 0;
        for (guint at = 0; at < found->len; at++) {
            const struct found_extent *slab = found_at(found, at);
            if (!is_active_slab(slab))
                continue;
            slabs++;
            agreeing += bit_field(slab->extent.bits, bit_layouts[i].class_shift, CLASS_BITS) ==
                        slab->entry >> ENTRY_CLASS_SHIFT;
        }
        if (agreeing > slabs / 4 * 3)
            return &bit_layouts[i];
    }
    return NULL;
}

/* A slab is a whole number of its regions. 0 if neither usual quantum makes it so. */
static unsigned choose_quantum(const GArray *found)
{
    for (unsigned quantum = 16; quantum >= 8; quantum /= 2) {
        uint64_t slabs = 0, misfits = 0;
        for (guint at = 0; at < found->len; at++) {
            const struct found_extent *slab = found_at(found, at);
            uint64_t class = slab->entry >> ENTRY_CLASS_SHIFT;
            if (!is_active_slab(slab) || class >= SIZE_CLASSES)
                continue;
            slabs++;
            misfits += slab->extent.size % class_size(class, quantum) != 0;
        }
        if (misfits <= slabs / 50)
            return quantum;
    }
    return 0;
}

static guint arena_index(GArray *arenas, uint64_t number)
{
    g_autofree char *name = g_strdup_printf("arena %u", (unsigned)number);
    struct malloc_arena arena = {.name = g_intern_string(name)};
    for (guint i = 0; i < arenas->len; i++) {
        if (g_array_index(arenas, struct malloc_arena, i).name == arena.name)
            return i;
    }
    return g_array_append_val(arenas, arena)->len - 1;
}

static void add_extent(const struct malloc_search *search, const struct found_extent *found,
                       const struct bit_layout *layout, unsigned quantum)
{
    struct extent extent = found->extent;
    uint64_t end = extent.address + extent.size;
    if (end <= extent.address || !maps_find(search->maps, end - 1))
        return;
    guint index = arena_index(search->usage->arenas, bit_field(extent.bits, 0, ARENA_BITS));
    struct malloc_arena *arena = &g_array_index(search->usage->arenas, struct malloc_arena, index);
    uint64_t in_ruby_heap = claims_bytes_of(search->claims, extent.address, end, KIND_RUBY_HEAP);
    claims_add(search->claims, extent.address, end,
               (struct region_use){KIND_MALLOC, arena->name, index + 1});

    uint64_t state =
        bit_field(extent.bits, layout->class_shift - layout->state_bits, layout->state_bits);
    uint64_t class = bit_field(extent.bits, layout->class_shift, CLASS_BITS);
    if (state <= EXTENT_MUZZY)
        arena->held += extent.size - in_ruby_heap;
    if (state == EXTENT_DIRTY || state == EXTENT_MUZZY)
        arena->returnable += returnable_in(search, extent.address, end);
    if (state != EXTENT_ACTIVE || class >= SIZE_CLASSES)
        return;
    uint64_t used = MIN(class_size(class, quantum), extent.size);
    if (is_active_slab(found)) {
        uint64_t unused = bit_field(extent.bits, layout->class_shift + CLASS_BITS, FREE_COUNT_BITS);
        used = extent.size - MIN(unused * used, extent.size);
    }
    arena->in_use += used - MIN(in_ruby_heap, used);
}

bool jemalloc_read_arenas(const struct malloc_search *search)
{
    /* Extents with no entry in the radix tree only show where the metadata is. */
    g_autoptr(GArray) found = g_array_new(FALSE, FALSE, sizeof(struct found_extent));
    size_t count;
    const struct elf_segment *segments = elf_image_segments(search->allocator->image, &count);
    for (size_t i = 0; i < count; i++) {
        uint64_t start = search->allocator->bias + segments[i].address;
        if (segments[i].writable)
            search_data(search, start, start + MIN(segments[i].memory_size, MAX_DATA_SIZE), found);
    }
    const struct bit_layout *layout = choose_layout(found);
    unsigned quantum = choose_quantum(found);
    if (!layout || !quantum)
        return false;
    for (guint i = 0; i < found->len; i++) {
        if (found_at(found, i)->entry)
            add_extent(search, found_at(found, i), layout, quantum);
    }
    for (guint i = 0; i < found->len; i++) {
        if (!found_at(found, i)->entry)
            claim_metadata(search, found_at(found, i)->extent.address);
    }
    return true;
}
