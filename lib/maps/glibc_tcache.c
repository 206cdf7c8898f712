/*
 * From glibc 2.42 a tunable lets each thread's tcache keep freed blocks of up to 4 MiB. Nothing
 * lists the caches, so each is found by its shape, from a pointer in its thread's static TLS.
 */
#include "maps/malloc_usage.h"
#include "maps/stacks.h"
#include "process/memory.h"
#include "process/tree.h"

#define WORD sizeof(uint64_t)
#define SMALL_BINS 64
#define LARGE_BINS 12
#define FIRST_LARGE_BIN_SIZE 1024ULL /* each later bin starts at twice the size */
#define MAX_CHUNK_PADDING 48
#define TLS_SEARCH_WORDS 1024
#define MAX_CHUNKS (1U << 20)

struct tcache_perthread_struct {
    uint16_t num_slots[SMALL_BINS + LARGE_BINS];
    uint64_t entries[SMALL_BINS + LARGE_BINS];
};

struct cache_reader {
    const struct malloc_search *search;
    GHashTable *seen; /* blocks, so that none counts twice and no list loops */
};

/* The size of the chunk of a block that was not seen before, or 0. */
static uint64_t new_block_size(const struct cache_reader *reader, uint64_t block)
{
    const struct mapping *mapping = maps_find(reader->search->maps, block);
    if (block % (2 * WORD) || !mapping || !mapping_is_searchable(mapping) ||
        g_hash_table_size(reader->seen) >= MAX_CHUNKS ||
        g_hash_table_contains(reader->seen, (void *)block))
        return 0;
    return process_word(reader->search->process, block - WORD) & ~(uint64_t)GLIBC_CHUNK_FLAGS;
}

static uint64_t bytes_in_bin(const struct cache_reader *reader, uint64_t block, uint64_t smallest)
{
    uint64_t bytes = 0;
    for (uint64_t size; (size = new_block_size(reader, block)) / smallest == 1; bytes += size) {
        g_hash_table_add(reader->seen, (void *)block);
        block = glibc_reveal(process_word(reader->search->process, block), block);
    }
    return bytes;
}

static uint64_t bytes_in_cache(const struct cache_reader *reader, uint64_t address)
{
    struct tcache_perthread_struct cache;
    if (new_block_size(reader, address) - sizeof(cache) > MAX_CHUNK_PADDING ||
        !process_peek(reader->search->process, address, &cache, sizeof(cache)))
        return 0;
    uint64_t bytes = 0;
    for (int bin = 0; bin < LARGE_BINS; bin++)
        bytes += bytes_in_bin(reader, cache.entries[SMALL_BINS + bin], FIRST_LARGE_BIN_SIZE << bin);
    return bytes;
}

/* The static TLS lies just below the thread's descriptor. */
static uint64_t bytes_of_thread(const struct cache_reader *reader, pid_t thread)
{
    uint64_t end = thread_descriptor(thread) / WORD * WORD;
    const struct mapping *mapping = maps_find(reader->search->maps, end);
    uint64_t words[TLS_SEARCH_WORDS], bytes = 0;
    uint64_t size = mapping ? MIN(sizeof(words), end - mapping->start) : 0;
    if (!size || !process_peek(reader->search->process, end - size, words, size))
        return 0;
    for (uint64_t i = 0; i < size / WORD; i++)
        bytes += bytes_in_cache(reader, words[i]);
    return bytes;
}

uint64_t glibc_large_cached_bytes(const struct malloc_search *search)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) threads = process_threads(search->process->proc_fd);
    uint64_t bytes = 0;
    for (guint i = 0; i < threads->len; i++)
        bytes +=
            bytes_of_thread(&(struct cache_reader){search, seen}, g_array_index(threads, pid_t, i));
    return bytes;
}
