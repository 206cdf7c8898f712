/*
 * jemalloc 5 describes each run of pages in an extent, and finds it through a radix tree with its
 * root in the library's data. A leaf has an entry for each page of a range. Counts as
 * `stats.allocated` does, so what a thread's cache holds is in use.
 */
#include "base/numbers.h"
#include "maps/malloc_usage.h"
#include "process/memory.h"

#define WORD sizeof(uint64_t)
#define PAGE_WORDS (PAGE_BYTES / WORD)
#define METADATA_BLOCK (2ULL << 20) /* and its alignment */
#define MAX_DATA_SIZE (64U << 20)
#define ENTRY_EXTENT_MASK 0x0000ffffffffffc0ULL
#define ENTRY_CLASS_SHIFT 48
#define ENTRY_IS_SLAB 1U
#define ENTRY_STATE 0x1cU /* 0 if it is active, and before 5.3 */
#define WIDE_ENTRY_CLASS_SHIFT 5
#define CLASS_BITS 8
#define FREE_COUNT_BITS 10
#define ARENA_BITS 12
#define SIZE_CLASSES 232

/* The tree's shape depends on the width of an address, which is fixed when jemalloc is built. */
static const struct tree_shape {
    uint64_t fanout;
    uint64_t entry_words; /* with two, the second has the class and the flags */
    bool has_middle_level;
} tree_shapes[] = {{1U << 18, 1, false} /* 48 bits */,
                   {1U << 15, 2, true} /* 57, as in Debian 13 */};

struct tree_reader {
    const struct malloc_search *search;
    struct tree_shape shape;
    GHashTable *leaves; /* those that were tried */
    GArray *found;
};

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

/* Gives the entry in the form that has one word. */
static uint64_t compact_entry(struct tree_shape shape, const uint64_t *words)
{
    if (shape.entry_words == 1)
        return words[0];
    return (words[0] & ENTRY_EXTENT_MASK) | (words[1] & (ENTRY_IS_SLAB | ENTRY_STATE)) |
           bit_field(words[1], WIDE_ENTRY_CLASS_SHIFT, CLASS_BITS) << ENTRY_CLASS_SHIFT;
}

/* Reads from `address` to `end` or the end of its page. Gives the number of words, 0 if absent. */
static uint64_t read_rest_of_page(const struct malloc_search *search, uint64_t address,
                                  uint64_t end, uint64_t words[PAGE_WORDS])
{
    uint64_t size = MIN(PAGE_BYTES - address % PAGE_BYTES, end - address);
    return page_map_state(search->pages, address) != PAGE_ABSENT &&
                   process_peek(search->process, address, words, size)
               ? size / WORD
               : 0;
}

static uint64_t next_page(uint64_t address)
{
    return (address | (PAGE_BYTES - 1)) + 1;
}

static void add_metadata_at(const struct tree_reader *tree, uint64_t address)
{
    g_array_append_vals(tree->found, &(struct found_extent){.extent.address = address}, 1);
}

/* An entry counts only for an extent's first page, which the extent's address must confirm. */
static void read_entry(const struct tree_reader *tree, uint64_t entry, uint64_t index)
{
    struct found_extent next = {.entry = entry};
    uint64_t place = entry & ENTRY_EXTENT_MASK;
    if (!process_peek(tree->search->process, place, &next.extent, sizeof(next.extent)) ||
        next.extent.address / PAGE_BYTES % tree->shape.fanout != index ||
        !maps_find(tree->search->maps, next.extent.address))
        return;
    next.extent.address -= next.extent.address % PAGE_BYTES;
    next.extent.size -= next.extent.size % PAGE_BYTES;
    g_array_append_val(tree->found, next);
    add_metadata_at(tree, place);
}

static bool may_be_node(const struct tree_reader *tree, uint64_t address, uint64_t entry_words)
{
    const struct mapping *mapping =
        address % 64 == 0 ? maps_find(tree->search->maps, address) : NULL;
    return mapping && !mapping->inode && mapping->writable &&
           mapping->end - address >= tree->shape.fanout * entry_words * WORD;
}

/* False if the address cannot be a leaf's. */
static bool read_leaf(const struct tree_reader *tree, uint64_t leaf)
{
    uint64_t step = tree->shape.entry_words, end = leaf + tree->shape.fanout * step * WORD;
    if (!may_be_node(tree, leaf, step))
        return false;
    if (!g_hash_table_add(tree->leaves, (void *)leaf))
        return true;
    guint before = tree->found->len;
    for (uint64_t at = leaf; at < end; at = next_page(at)) {
        uint64_t words[PAGE_WORDS], count = read_rest_of_page(tree->search, at, end, words);
        for (uint64_t i = 0, previous = 0; i + step <= count; i += step) {
            uint64_t place = words[i] & ENTRY_EXTENT_MASK;
            if (place && place != previous)
                read_entry(tree, compact_entry(tree->shape, words + i),
                           ((at - leaf) / WORD + i) / step);
            previous = place;
        }
    }
    if (tree->found->len > before) {
        add_metadata_at(tree, leaf);
        add_metadata_at(tree, end);
    }
    return true;
}

/* Such a node holds only leaves and zeros, so anything else ends the search. */
static void read_middle_node(const struct tree_reader *tree, uint64_t node)
{
    uint64_t end = may_be_node(tree, node, 1) ? node + tree->shape.fanout * WORD : node;
    for (uint64_t at = node; at < end; at = next_page(at)) {
        uint64_t words[PAGE_WORDS], count = read_rest_of_page(tree->search, at, end, words);
        for (uint64_t i = 0; i < count; i++) {
            if (words[i] && !read_leaf(tree, words[i]))
                return;
        }
    }
}

static void search_data(const struct tree_reader *tree, uint64_t start, uint64_t end)
{
    for (uint64_t page = start / PAGE_BYTES * PAGE_BYTES; page < end; page += PAGE_BYTES) {
        uint64_t words[PAGE_WORDS];
        uint64_t count = read_rest_of_page(tree->search, page, page + PAGE_BYTES, words);
        for (uint64_t i = 0; i < count; i++) {
            if (tree->shape.has_middle_level)
                read_middle_node(tree, words[i]);
            else
                read_leaf(tree, words[i]);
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
        used = rise(unused * used, extent.size);
    }
    arena->in_use += rise(in_ruby_heap, used);
}

static bool read_tree(const struct malloc_search *search, struct tree_shape shape)
{
    /* Extents with no entry in the radix tree only show where the metadata is. */
    g_autoptr(GArray) found = g_array_new(FALSE, FALSE, sizeof(struct found_extent));
    g_autoptr(GHashTable) leaves = g_hash_table_new(NULL, NULL);
    struct tree_reader tree = {search, shape, leaves, found};
    size_t count;
    const struct elf_segment *segments = elf_image_segments(search->allocator->image, &count);
    for (size_t i = 0; i < count; i++) {
        uint64_t start = search->allocator->bias + segments[i].address;
        if (segments[i].writable)
            search_data(&tree, start, start + MIN(segments[i].memory_size, MAX_DATA_SIZE));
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

bool jemalloc_read_arenas(const struct malloc_search *search)
{
    for (size_t i = 0; i < G_N_ELEMENTS(tree_shapes); i++) {
        if (read_tree(search, tree_shapes[i]))
            return true;
    }
    return false;
}
