#include "agent/core/cache.h"

#include "agent/core/shadow.h"
#include "agent/ruby/heap_layout.h"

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
           ((hash_mix(shadow_bit_of(object)) + attempt) & GEOMETRY.cached_mask);
}

static bool note_cached(VALUE object, uint32_t generation)
{
    if (object <= KIND_MASK)
        return true;
    if (shadow_is_sparse(control.sample))
        shadow_watch(object);
    uint64_t mark = cached_mark(object, generation);
    for (uint32_t attempt = 0; attempt < CACHED_PROBES; attempt++) {
        uint64_t *place = cached_place(object, attempt);
        uint64_t stored = ATOMIC_LOAD(*place);
        if (stored == mark || (is_vacant(stored, mark) && ATOMIC_SWAP_IF(*place, &stored, mark)))
            return true;
    }
    return false;
}

bool cache_needs_watch(VALUE object)
{
    uint64_t mark = cached_mark(object, cache_generation());
    for (uint32_t attempt = 0; attempt < CACHED_PROBES; attempt++) {
        uint64_t stored = *cached_place(object, attempt);
        if (!is_vacant(stored, mark) && shadow_bit_of(stored) == shadow_bit_of(object))
            return true;
    }
    return false;
}

static uint32_t cache_size(uint32_t lane)
{
    return lane == 0 ? GEOMETRY.cache_mask + 1 : LANE_CACHE_ENTRIES;
}

static void remove_in(struct cache_entry *entry, uint32_t count, VALUE dead)
{
    for (; count; count--, entry++) {
        if (!dead || entry->key.code == dead || entry->key.subject == dead)
            *entry = (struct cache_entry){0};
    }
}

/* Vacates the entries with `dead` in their key, or all if it is 0. They keep their places. */
static void remove_entries(uint32_t lane, VALUE dead)
{
    uint32_t size = cache_size(lane);
    uint32_t sites = scratch()->lanes[lane].cached_sites;
    uint32_t frames = scratch()->lanes[lane].cached_frames;
    if (sites > size || frames > size)
        return;
    remove_in(cache_entries(lane) + 1, sites, dead);
    remove_in(cache_entries(lane) + size + 1 - frames, frames, dead);
}

static void empty(uint32_t lane)
{
    remove_entries(lane, 0);
    /* Untouched pages stay so. */
    for (uint32_t *place = cache_place(lane, 0), *end = place + cache_size(lane); place < end;
         place++) {
        if (*place)
            *place = 0;
    }
    struct lane *state = &scratch()->lanes[lane];
    state->cached_sites = state->cached_frames = 0;
    state->latest_position = 0;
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

uint32_t code_generation(void)
{
    /* With a sparse shadow most births go unseen, but none reuses an address without a GC. */
    uint64_t gc_count = shadow_is_sparse(control.sample) ? gc_count_address() : 0;
    return cache_generation() + scratch()->code_births +
           (gc_count ? (uint32_t)word_at(gc_count) : 0);
}

/* A place that is unused or whose entry is vacant, or else any. */
static uint32_t *choose_place(uint32_t lane, uint32_t hash)
{
    for (uint32_t way = 0; way < CACHE_WAYS; way++) {
        uint32_t *place = cache_place(lane, hash ^ way);
        if (!*place)
            return place;
    }
    for (uint32_t way = 0; way < CACHE_WAYS; way++) {
        uint32_t *place = cache_place(lane, hash ^ way);
        if (!cache_entries(lane)[*place & CACHE_NUMBER_MASK].value)
            return place;
    }
    return cache_place(lane, hash ^ shared()->lanes[lane].seen % CACHE_WAYS);
}

/* There are as many entries as places, and a place keeps its entry, so one is always left. */
static uint32_t take_entry(uint32_t lane, bool is_site)
{
    struct lane *state = &scratch()->lanes[lane];
    uint32_t last = cache_size(lane) - 1;
    return is_site ? 1 + (state->cached_sites++ & last)
                   : 1 + last - (state->cached_frames++ & last);
}

static void store(uint32_t lane, struct cache_key key, uint32_t generation, uint32_t value,
                  bool is_site)
{
    /* The value may be stale if there was a flush while it was being looked up. */
    if (generation != cache_generation())
        return;
    if (!note_cached(key.code, generation) || !note_cached(key.subject, generation)) {
        cache_flush();
        return;
    }
    uint32_t *filled_in = &scratch()->lanes[lane].generation;
    if (*filled_in && *filled_in != generation)
        empty(lane);
    *filled_in = generation;

    struct cache_entry *entry = cache_search(lane, key);
    if (!entry) {
        uint32_t hash = cache_hash(key);
        uint32_t *place = choose_place(lane, hash);
        uint32_t number = *place ? *place & CACHE_NUMBER_MASK : take_entry(lane, is_site);
        *place = (hash & ~CACHE_NUMBER_MASK) | number;
        entry = &cache_entries(lane)[number];
    }
    *entry = (struct cache_entry){.key = key, .value = value};
}

void cache_store(uint32_t lane, struct cache_key key, uint32_t generation, uint32_t value)
{
    store(lane, key, generation, value, false);
}

void cache_store_site(uint32_t lane, struct cache_key key, uint32_t generation, uint32_t value)
{
    store(lane, key, generation, value, true);
}
