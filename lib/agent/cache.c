#include "agent/cache.h"

#define WATCH_PROBES 16
#define ADDRESS_BITS 47

/* Marks of other generations count as vacant, so a flush empties the set at no cost. */
static uint64_t watch_mark(VALUE object, uint32_t generation)
{
    return (uint64_t)generation << ADDRESS_BITS | object;
}

static bool is_vacant(uint64_t stored, uint64_t mark)
{
    return !stored || (stored ^ mark) >> ADDRESS_BITS;
}

static uint64_t *watch_place(VALUE object, uint32_t attempt)
{
    return (uint64_t *)GEOMETRY.watched + ((hash_mix(object) + attempt) & GEOMETRY.watched_mask);
}

static bool watch(VALUE object, uint32_t generation)
{
    if (object <= KIND_MASK)
        return true;
    uint64_t mark = watch_mark(object, generation);
    for (uint32_t attempt = 0; attempt < WATCH_PROBES; attempt++) {
        uint64_t *place = watch_place(object, attempt);
        uint64_t stored = ATOMIC_LOAD(*place);
        if (stored == mark || (is_vacant(stored, mark) && ATOMIC_SWAP_IF(*place, &stored, mark)))
            return true;
    }
    return false;
}

void cache_note_birth(VALUE object)
{
    if (object_kind(object) == KIND_ISEQ) {
        ATOMIC_ADD(scratch()->code_births, 1);
        /* The API gives a path's bytes, not their owner, so any new code may reuse the address. */
        if (control.learned.route == ROUTE_API)
            cache_flush();
    }
    /* Every place is read: a Ractor that is a generation behind can leave a hole in the chain. */
    uint64_t mark = watch_mark(object, cache_generation());
    for (uint32_t attempt = 0; attempt < WATCH_PROBES; attempt++) {
        if (*watch_place(object, attempt) == mark) {
            cache_flush();
            return;
        }
    }
}

void cache_store(uint32_t lane, struct cache_key key, uint32_t generation, uint32_t value)
{
    /* A Ractor that is behind must not take the places of the current generation's marks. */
    if (generation != cache_generation())
        return;
    if (!watch(key.code, generation) || !watch(key.subject, generation)) {
        cache_flush();
        return;
    }
    struct cache_entry *chosen =
        cache_entry(lane, cache_hash(key) ^ shared()->lanes[lane].seen % CACHE_WAYS);
    for (uint32_t way = 0; way < CACHE_WAYS; way++) {
        struct cache_entry *entry = cache_entry(lane, cache_hash(key) ^ way);
        if (entry->generation != generation || cache_entry_matches(entry, key, generation)) {
            chosen = entry;
            break;
        }
    }
    *chosen = (struct cache_entry){key, generation, value};
}
