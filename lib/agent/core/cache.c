#include "agent/core/cache.h"

#define CACHED_PROBES 16
/* Looking up all names again costs about as much as this many passes over the cache. */
#define MAX_PURGES_PER_FLUSH 64

/*
 * A hash set has a mark for each address that is in a key, so that a birth need not search the
 * cache. Marks of other generations count as vacant, so a flush empties the set at no cost.
 */
static uint64_t cached_mark(VALUE object, uint32_t generation)
{
    return (uint64_t)generation << ADDRESS_BITS | object;
}

static bool is_vacant(uint64_t stored, uint64_t mark)
{
    return !stored || (stored ^ mark) >> ADDRESS_BITS;
}

static uint64_t *cached_place(VALUE object, uint32_t attempt)
{
    return (uint64_t *)GEOMETRY.cached_addresses +
           ((hash_mix(object) + attempt) & GEOMETRY.cached_mask);
}

static bool note_cached(VALUE object, uint32_t generation)
{
    if (object <= KIND_MASK)
        return true;
    uint64_t mark = cached_mark(object, generation);
    for (uint32_t attempt = 0; attempt < CACHED_PROBES; attempt++) {
        uint64_t *place = cached_place(object, attempt);
        uint64_t stored = ATOMIC_LOAD(*place);
        if (stored == mark || (is_vacant(stored, mark) && ATOMIC_SWAP_IF(*place, &stored, mark)))
            return true;
    }
    return false;
}

static uint32_t cache_size(uint32_t lane)
{
    return lane == 0 ? GEOMETRY.cache_mask + 1 : LANE_CACHE_ENTRIES;
}

/* Removes the entries with `dead` in their key, or all if it is 0. Untouched pages stay so. */
static void remove_entries(uint32_t lane, VALUE dead)
{
    struct cache_entry *entries = cache_entry(lane, 0);
    for (struct cache_entry *entry = entries; entry < entries + cache_size(lane); entry++) {
        if (entry->value && (!dead || entry->key.code == dead || entry->key.subject == dead))
            *entry = (struct cache_entry){0};
    }
}

static void forget(uint32_t lane, VALUE dead)
{
    /* Only a lane's owner may change its cache, so with several lanes all must be flushed. */
    if (lane != 0 || shared()->lanes_used > 1 || ++scratch()->purges > MAX_PURGES_PER_FLUSH) {
        cache_flush();
        return;
    }
    remove_entries(lane, dead);
    ATOMIC_ADD(scratch()->code_births, 1);
}

void cache_note_birth(uint32_t lane, VALUE object)
{
    if (object_kind(object) == KIND_ISEQ) {
        ATOMIC_ADD(scratch()->code_births, 1);
        /* The API gives a path's bytes, not their owner, so any new code may reuse the address. */
        if (control.learned.frame_access == ACCESS_API)
            cache_flush();
    }
    /* Removed marks leave holes in the probe sequence, so a vacant place does not end it. */
    uint64_t mark = cached_mark(object, cache_generation());
    for (uint32_t attempt = 0; attempt < CACHED_PROBES; attempt++) {
        if (*cached_place(object, attempt) == mark) {
            *cached_place(object, attempt) = 0;
            forget(lane, object);
            return;
        }
    }
}

void cache_store(uint32_t lane, struct cache_key key, uint32_t generation, uint32_t value)
{
    /* The value may be stale if there was a flush while it was being looked up. */
    if (generation != cache_generation())
        return;
    if (!note_cached(key.code, generation) || !note_cached(key.subject, generation)) {
        cache_flush();
        return;
    }
    uint32_t *filled_in = &scratch()->lanes[lane].generation;
    if (*filled_in && *filled_in != generation) {
        remove_entries(lane, 0);
        scratch()->lanes[lane].latest_position = 0;
    }
    *filled_in = generation;

    struct cache_entry *chosen = cache_find_entry(lane, key, generation);
    for (uint32_t way = 0; !chosen && way < CACHE_WAYS; way++) {
        if (!cache_entry(lane, cache_hash(key) ^ way)->value)
            chosen = cache_entry(lane, cache_hash(key) ^ way);
    }
    if (!chosen)
        chosen = cache_entry(lane, cache_hash(key) ^ shared()->lanes[lane].seen % CACHE_WAYS);
    *chosen = (struct cache_entry){.key = key, .value = value};
}
