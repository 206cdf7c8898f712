#include "tables/page_cache.h"

#include <string.h>

#include "arch.h"

#define SLOTS (TABLE_CACHE_SIZE / PAGE_BYTES)

/* Direct-mapped: a row mostly refers to records that were made at the same time, or used lately. */
struct table_cache {
    const struct table_source *source;
    uint64_t ends[SLOTS]; /* of the page in each slot, or 0 */
    uint8_t (*pages)[PAGE_BYTES];
};

struct table_cache *table_cache_create(const struct table_source *source)
{
    struct table_cache *cache = g_new0(struct table_cache, 1);
    cache->source = source;
    cache->pages = g_malloc(TABLE_CACHE_SIZE);
    return cache;
}

void table_cache_destroy(struct table_cache *cache)
{
    g_free(cache->pages);
    g_free(cache);
}

static const uint8_t *page_at(struct table_cache *cache, uint64_t start)
{
    size_t slot = start / PAGE_BYTES % SLOTS;
    if (cache->ends[slot] != start + PAGE_BYTES) {
        cache->ends[slot] = 0;
        if (!succeeded(tables_read(cache->source, start, cache->pages[slot], PAGE_BYTES)))
            return NULL;
        cache->ends[slot] = start + PAGE_BYTES;
    }
    return cache->pages[slot];
}

bool table_cache_read(struct table_cache *cache, uint64_t at, void *buffer, size_t size)
{
    for (size_t done = 0; done < size;) {
        size_t offset = (at + done) % PAGE_BYTES;
        size_t part = MIN(size - done, PAGE_BYTES - offset);
        const uint8_t *page = page_at(cache, at + done - offset);
        if (!page)
            return false;
        memcpy((char *)buffer + done, page + offset, part);
        done += part;
    }
    return true;
}
