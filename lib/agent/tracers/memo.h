/*
 * Remembers what was learned about a frame under the GVL, for threads that may not read objects.
 * A key is a hash of words from the thread's own VM stack. An entry is one word, part of the key
 * and then the value, so any thread can read and write it with no lock.
 */
#pragma once

#include "agent/core/cache.h"
#include "agent/tracers/tracer.h"

#define MEMO_VALUE_BITS 24
#define MEMO_VALUE_MASK ((1U << MEMO_VALUE_BITS) - 1)
#define MEMO_WAYS 4

enum memo_subject {
    MEMO_MALLOC_SITE = 1,
    MEMO_FRAME,
    MEMO_C_FUNCTION,
};

static inline uint64_t memo_mix(uint64_t key, uint64_t word)
{
    key = (key ^ word) * 0xbf58476d1ce4e5b9U;
    return key ^ key >> 31;
}

/* An address means something else once code is born or moved there, so all keys change then. */
static inline uint64_t memo_key(enum memo_subject subject, uint64_t position, uint64_t code)
{
    uint64_t generation = (uint64_t)cache_generation() << 32 | scratch()->code_births;
    return memo_mix(memo_mix(memo_mix(memo_mix(0, subject), generation), position), code);
}

static inline uint64_t *memo_entry(uint64_t key, uint32_t way)
{
    return (uint64_t *)TRACES.sites.start +
           ((key / MEMO_WAYS * MEMO_WAYS + way) & (TRACES.sites.capacity - 1));
}

/* 0 if it is not there. */
static inline uint32_t memo_find(uint64_t key)
{
    for (uint32_t way = 0; way < MEMO_WAYS; way++) {
        uint64_t entry = __atomic_load_n(memo_entry(key, way), __ATOMIC_RELAXED);
        if (LIKELY((entry ^ key) >> MEMO_VALUE_BITS == 0))
            return entry & MEMO_VALUE_MASK;
    }
    return 0;
}

/* The oldest of the key's ways makes room, so the frames of one stack do not evict each other. */
static inline void memo_store(uint64_t key, uint32_t value)
{
    if (!value || value > MEMO_VALUE_MASK || memo_find(key) == value)
        return;
    uint64_t entry = key >> MEMO_VALUE_BITS << MEMO_VALUE_BITS | value;
    for (uint32_t way = 0; way < MEMO_WAYS && entry; way++)
        entry = __atomic_exchange_n(memo_entry(key, way), entry, __ATOMIC_RELAXED);
}
