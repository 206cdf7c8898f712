/* Reads glibc's arenas. As in mallinfo2(), chunks in a thread's tcache count as in use. */
#include "base/numbers.h"
#include "maps/malloc_usage.h"
#include "process/memory.h"

#define WORD sizeof(uint64_t)
#define FAST_BINS 10
#define BINS 127
#define HEAP_SIZE (64ULL << 20) /* and alignment, of each heap of an arena but the first */
#define CHUNK_IS_MAPPED 2U
#define MAX_ARENAS 4096
#define MAX_HEAPS 65536
#define MAX_CHUNKS (1U << 24)
#define ATTEMPTS 4

/* What malloc_state starts with: a lock and flags, and then the fast bins if it has any. */
static const struct arena_head {
    uint64_t size;
    int fast_bins;
} arena_heads[] = {
    {(2 + FAST_BINS) * WORD, FAST_BINS}, /* 2.27 to 2.42 */
    {(1 + FAST_BINS) * WORD, FAST_BINS}, /* 2.23 to 2.26 */
    {WORD, 0},                           /* 2.43 */
};

/* The rest of malloc_state. An arena's address in this file is that of this part. */
struct arena {
    uint64_t top;
    uint64_t last_remainder;
    struct {
        uint64_t first, last;
    } bins[BINS];
    uint32_t bin_map[4];
    uint64_t next;
    uint64_t next_free;
    uint64_t attached_threads;
    uint64_t system_memory;
    uint64_t most_system_memory;
};

struct chunk {
    uint64_t previous_size;
    uint64_t size;
    uint64_t forward;
    uint64_t back;
};

struct reader {
    const struct malloc_search *search;
    struct arena_head head;
    uint64_t chunks_left;
    uint64_t returnable; /* in the list that was walked last */
};

/* glibc links to a bin's head as if it were a chunk, whose two links are the bin's words. */
static uint64_t bin_as_chunk(uint64_t arena, int bin)
{
    return arena + offsetof(struct arena, bins) + (uint64_t)bin * 2 * WORD -
           offsetof(struct chunk, forward);
}

/* The last bin is never used, so it always points to itself. */
static bool read_arena(const struct process *process, uint64_t address, struct arena *arena)
{
    uint64_t empty = bin_as_chunk(address, BINS - 1);
    return process_peek(process, address, arena, sizeof(*arena)) &&
           arena->bins[BINS - 1].first == empty && arena->bins[BINS - 1].last == empty &&
           arena->top && arena->system_memory &&
           arena->system_memory <= arena->most_system_memory + HEAP_SIZE;
}

/* The addresses of the ring of arenas that starts here, or NULL if it is no such ring. */
static GArray *list_arenas(const struct reader *reader, uint64_t first)
{
    g_autoptr(GArray) ring = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    struct arena arena;
    for (uint64_t at = first;
         ring->len < MAX_ARENAS && read_arena(reader->search->process, at, &arena);) {
        g_array_append_val(ring, at);
        at = arena.next + reader->head.size;
        if (at == first)
            return g_steal_pointer(&ring);
    }
    return NULL;
}

static GArray *find_arenas_in(struct reader *reader, uint64_t start, uint64_t size)
{
    g_autofree uint64_t *words = g_malloc0(size);
    if (!process_peek(reader->search->process, start, words, size))
        return NULL;
    uint64_t last_bin = bin_as_chunk(0, BINS - 1);
    for (uint64_t i = 0; i < size / WORD; i++) {
        uint64_t chunk = start + i * WORD - offsetof(struct chunk, forward);
        for (size_t head = 0; words[i] == chunk && head < G_N_ELEMENTS(arena_heads); head++) {
            reader->head = arena_heads[head];
            GArray *ring = list_arenas(reader, chunk - last_bin);
            if (ring)
                return ring;
        }
    }
    return NULL;
}

static GArray *find_arenas(struct reader *reader)
{
    const struct opened_module *libc = reader->search->allocator;
    size_t count;
    const struct elf_segment *segments = elf_image_segments(libc->image, &count);
    GArray *ring = NULL;
    for (size_t i = 0; i < count && !ring; i++) {
        if (segments[i].writable)
            ring = find_arenas_in(reader, (libc->bias + segments[i].address) / WORD * WORD,
                                  segments[i].file_size);
    }
    return ring;
}

static bool read_chunk(struct reader *reader, uint64_t address, uint64_t largest,
                       struct chunk *chunk)
{
    if (!reader->chunks_left || address % (2 * WORD) ||
        !process_peek(reader->search->process, address, chunk, sizeof(*chunk)))
        return false;
    reader->chunks_left--;
    chunk->size &= ~(uint64_t)GLIBC_CHUNK_FLAGS;
    return chunk->size >= sizeof(*chunk) && chunk->size <= largest;
}

/* Each walk adds to `*bytes`, and gives false if the list changed under it. */
static bool walk_bin(struct reader *reader, uint64_t head, uint64_t limit, uint64_t *bytes)
{
    /* From the oldest on, since new chunks come in at the other end. */
    uint64_t at = process_word(reader->search->process, head + offsetof(struct chunk, back));
    for (uint64_t previous = head; at != head;) {
        struct chunk chunk;
        if (!read_chunk(reader, at, limit - *bytes, &chunk) || chunk.forward != previous)
            return false;
        *bytes += chunk.size;
        /* malloc_trim() keeps the page with the chunk's header, and its two links by size. */
        reader->returnable +=
            returnable_in(reader->search, at + sizeof(chunk) + 2 * WORD, at + chunk.size);
        previous = at;
        at = chunk.back;
    }
    return true;
}

static bool walk_fast_bin(struct reader *reader, uint64_t place, int bin, uint64_t limit,
                          uint64_t *bytes)
{
    const struct malloc_search *search = reader->search;
    for (uint64_t at = process_word(search->process, place); at;) {
        struct chunk chunk;
        if (!read_chunk(reader, at, limit - *bytes, &chunk) ||
            chunk.size != (uint64_t)(bin + 2) * 2 * WORD)
            return false;
        *bytes += chunk.size;
        uint64_t revealed = glibc_reveal(chunk.forward, at + offsetof(struct chunk, forward));
        bool is_plain = !chunk.forward ||
                        (revealed && (revealed % (2 * WORD) || !maps_find(search->maps, revealed)));
        at = is_plain ? chunk.forward : revealed;
    }
    return true;
}

/* The lists are numbered as they lie in memory: the fast bins below 0, and the bins from 0. */
static uint64_t free_in_list(struct reader *reader, uint64_t arena, int list, uint64_t limit)
{
    uint64_t most = 0;
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        uint64_t bytes = 0;
        reader->returnable = 0;
        if (list < 0 ? walk_fast_bin(reader, arena - (uint64_t)-list * WORD, FAST_BINS + list,
                                     limit, &bytes)
                     : walk_bin(reader, bin_as_chunk(arena, list), limit, &bytes))
            return bytes;
        most = MAX(most, bytes);
    }
    reader->search->usage->approximate = true;
    return most;
}

/* Up to Ruby 3.0, heap pages come from malloc. They count as Ruby's heap, and not as malloc. */
static uint64_t claim(const struct malloc_search *search, uint64_t start, uint64_t end,
                      struct region_use use)
{
    claims_add(search->claims, start, end, use);
    return claims_bytes_of(search->claims, start, end, KIND_RUBY_HEAP);
}

static uint64_t claim_main_arena(const struct malloc_search *search, struct region_use use)
{
    uint64_t in_ruby_heap = 0;
    for (guint i = 0; i < search->maps->len; i++) {
        const struct mapping *mapping = &g_array_index(search->maps, struct mapping, i);
        if (g_str_equal(mapping->path, "[heap]"))
            in_ruby_heap += claim(search, mapping->start, mapping->end, use);
    }
    return in_ruby_heap;
}

/* A heap starts with the address of its arena, and of the heap before it. */
static uint64_t claim_heaps(const struct malloc_search *search, uint64_t state, uint64_t top,
                            struct region_use use)
{
    uint64_t in_ruby_heap = 0;
    uint64_t heap = top / HEAP_SIZE * HEAP_SIZE;
    for (int count = 0;
         count < MAX_HEAPS && heap % HEAP_SIZE == 0 && process_word(search->process, heap) == state;
         count++, heap = process_word(search->process, heap + WORD))
        in_ruby_heap += claim(search, heap, heap + HEAP_SIZE, use);
    return in_ruby_heap;
}

static void add_arena(struct reader *reader, uint64_t address, guint number)
{
    const struct malloc_search *search = reader->search;
    struct arena arena;
    if (!read_arena(search->process, address, &arena)) {
        search->usage->approximate = true;
        return;
    }
    uint64_t free_bytes = process_word(search->process, arena.top + offsetof(struct chunk, size));
    free_bytes = MIN(free_bytes & ~(uint64_t)GLIBC_CHUNK_FLAGS, arena.system_memory);
    /* malloc_trim() shortens only the main arena. */
    uint64_t returnable = number ? 0 : returnable_in(search, arena.top, arena.top + free_bytes);
    for (int list = -reader->head.fast_bins; list < BINS && !search->sizes_only; list++) {
        free_bytes += free_in_list(reader, address, list, arena.system_memory - free_bytes);
        returnable += reader->returnable;
    }

    g_autofree char *name = g_strdup_printf("arena %u", number);
    struct region_use use = {KIND_MALLOC, g_intern_string(name), search->usage->arenas->len + 1};
    uint64_t in_ruby_heap = number
                                ? claim_heaps(search, address - reader->head.size, arena.top, use)
                                : claim_main_arena(search, use);
    struct malloc_arena result = {.name = use.name, .returnable = returnable};
    result.held = rise(in_ruby_heap, arena.system_memory);
    result.in_use = rise(free_bytes, result.held);
    g_array_append_val(search->usage->arenas, result);
}

bool glibc_read_arenas(const struct malloc_search *search)
{
    struct reader reader = {.search = search, .chunks_left = MAX_CHUNKS};
    g_autoptr(GArray) ring = find_arenas(&reader);
    /* A new arena goes in right after the first, so this order keeps each one's number. */
    for (guint i = 0; ring && i < ring->len; i++)
        add_arena(&reader, g_array_index(ring, uint64_t, i ? ring->len - i : 0), i);
    return ring != NULL;
}

/* The size of the block whose mapping starts there, or 0. */
static uint64_t mapped_block_at(const struct process *process, uint64_t start, uint64_t limit)
{
    struct chunk chunk;
    if (!process_peek(process, start, &chunk, sizeof(chunk)) || chunk.previous_size)
        return 0;
    uint64_t size = chunk.size - CHUNK_IS_MAPPED;
    /* From glibc 2.43, the size leaves out the two words of a header. */
    if (size % PAGE_BYTES)
        size += 2 * WORD;
    return size % PAGE_BYTES == 0 && size <= limit - start ? size : 0;
}

/* Advice such as MADV_HUGEPAGE can split one block into several mappings. */
static uint64_t end_of_anonymous_run(const GArray *maps, guint first)
{
    const struct mapping *mapping = &g_array_index(maps, struct mapping, first);
    for (guint i = first + 1; i < maps->len; i++, mapping++) {
        if (mapping[1].start != mapping->end || mapping[1].inode || !mapping[1].writable)
            break;
    }
    return mapping->end;
}

void glibc_read_mapped_blocks(const struct malloc_search *search)
{
    struct malloc_arena blocks = {.name = g_intern_static_string("large blocks")};
    struct region_use use = {KIND_MALLOC, blocks.name, search->usage->arenas->len + 1};
    uint64_t limit = 0;
    for (guint i = 0; i < search->maps->len; i++) {
        const struct mapping *mapping = &g_array_index(search->maps, struct mapping, i);
        if (!mapping_is_searchable(mapping))
            continue;
        /* Once for each run, which can have thousands of mappings. */
        if (mapping->end > limit)
            limit = end_of_anonymous_run(search->maps, i);
        for (uint64_t at = mapping->start; at < mapping->end; at += PAGE_BYTES) {
            if (page_map_state(search->pages, at) == PAGE_ABSENT ||
                claims_include(search->claims, at))
                continue;
            uint64_t size = mapped_block_at(search->process, at, limit);
            blocks.held += size - claim(search, at, at + size, use);
            at += size ? size - PAGE_BYTES : 0;
        }
    }
    blocks.in_use = blocks.held;
    g_array_append_val(search->usage->arenas, blocks);
}
