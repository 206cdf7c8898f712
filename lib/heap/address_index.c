#include "heap/address_index.h"

struct address_index {
    const struct heap *heap;
    uint64_t mask;
    uint64_t multiplier; /* random, so that no dump can be made to collide */
    uint32_t *slots;
};

struct address_index *address_index_create(const struct heap *heap, uint32_t capacity)
{
    uint64_t size = 2ULL << g_bit_storage(capacity);
    struct address_index *index = g_new(struct address_index, 1);
    index->slots = large_new(uint32_t, size);
    index->heap = heap;
    index->mask = size - 1;
    index->multiplier = (uint64_t)g_random_int() << 32 | g_random_int() | 1;
    return index;
}

void address_index_destroy(struct address_index *index)
{
    large_free(index->slots);
    g_free(index);
}

static uint64_t place_of(const struct address_index *index, uint64_t address)
{
    /* Close neighbours share a cache line. */
    uint64_t hash = (address >> 8) * index->multiplier;
    hash = (hash ^ hash >> 32) * 0x9e3779b97f4a7c15U;
    uint64_t place = ((hash >> 30) + (address >> 5 & 7)) & index->mask;
    while (index->slots[place] && heap_at(index->heap, index->slots[place])->address != address)
        place = (place + 1) & index->mask;
    return place;
}

bool address_index_add(struct address_index *index, uint32_t object)
{
    uint32_t *slot = &index->slots[place_of(index, heap_at(index->heap, object)->address)];
    if (*slot)
        return false;
    *slot = object;
    return true;
}

uint32_t address_index_find(const struct address_index *index, uint64_t address)
{
    return index->slots[place_of(index, address)];
}
