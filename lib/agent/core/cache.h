/*
 * Remembers what the VM's addresses mean, so that names are looked up only once.
 *
 * Addresses of code, classes and method entries are reused once they are collected or moved. Every
 * one that a cache holds is therefore marked, and its entries go when a new one is born there.
 * When the heap is compacted or the recording is reset, the generation changes and all entries go.
 *
 * The application pushes the cache out of the CPU's caches and TLB between two visits, and waiting
 * for it is most of memprof's cost. So entries lie in the order in which they were made, which is
 * about the order in which they are used, and only a small index is laid out by hash.
 */
#pragma once

#include "agent/core/agent.h"

/* A flag on a cached row whose class has no name. It may get one, so each hit checks again. */
#define ROW_ANONYMOUS 0x80000000U
/* Cached in place of a row for which there was no room. */
#define ROW_DROPPED 0xffffffffU

struct cache_key {
    uint64_t position;
    VALUE code;
    VALUE subject; /* a class, a kind or a method entry */
};

struct cache_entry {
    struct cache_key key;
    uint32_t value;         /* 0 if it is vacant */
    uint16_t successors[2]; /* hints: the entries that came after this one, the latest first */
};

_Static_assert(sizeof(struct cache_entry) == CACHE_ENTRY_SIZE, "the host reserves too little");

#define CACHE_WAYS 4
#define LANE_CACHE_ENTRIES 1024
#define STACK_MAX_FRAMES 1000
#define STACK_MAX_DISPATCHERS 8
#define MAX_FILE_LOADS 128

/* A frame of the lane's previous stack that has a FRAME_RUNS_ flag. */
struct dispatcher {
    uint64_t signature; /* see entry_signature() */
    uint32_t level;
    uint32_t flag;
};

/* These two are private to ruby/loading.c. */
struct file_load {
    uint64_t call;
    uint32_t file;
};

struct file_opening {
    uint64_t frame; /* of the loader, or 0 */
    uint64_t call;
    uint64_t seen; /* the lane's count at the File */
    VALUE path;
    uint32_t generation;
};

struct lane_memory {
    struct cache_entry cache[LANE_CACHE_ENTRIES + 1];
    uint32_t cache_index[LANE_CACHE_ENTRIES];
    uint32_t stack_generation;
    uint32_t stack_root;
    uint32_t stack_depth;
    uint32_t dispatcher_count;
    struct dispatcher dispatchers[STACK_MAX_DISPATCHERS];
    struct file_opening opening;
    struct file_load loads[MAX_FILE_LOADS];
    union {
        /* The lane's previous stack, outermost first, and the node that each frame ended in. */
        struct {
            uint64_t signatures[STACK_MAX_FRAMES];
            uint32_t nodes[STACK_MAX_FRAMES];
        } previous;
        struct {
            VALUE frames[STACK_MAX_FRAMES + 1];
            int lines[STACK_MAX_FRAMES + 1];
        } profiled;
    };
};

_Static_assert(sizeof(struct lane_memory) <= LANE_MEMORY_SIZE, "the host reserves too little");

static inline struct lane_memory *lane_memory(uint32_t lane)
{
    return (struct lane_memory *)(GEOMETRY.lane_memory + (uint64_t)lane * LANE_MEMORY_SIZE);
}

static inline uint32_t cache_generation(void)
{
    return shared()->window.epoch + scratch()->flushes;
}

/* Changes whenever a pc may have come to mean other code. */
uint32_t code_generation(void);

static inline void cache_flush(void)
{
    ATOMIC_ADD(scratch()->flushes, 1);
    scratch()->purges = 0;
}

static ALWAYS_INLINE uint32_t cache_hash(struct cache_key key)
{
    return hash_mix(key.position ^ key.subject << 17);
}

/* Entry 0 is never used. Sites fill them from the start, and frames from the end. */
static ALWAYS_INLINE struct cache_entry *cache_entries(uint32_t lane)
{
    return LIKELY(lane == 0) ? (struct cache_entry *)GEOMETRY.cache : lane_memory(lane)->cache;
}

/*
 * The index is set-associative: a key's CACHE_WAYS places differ in the hash's lowest bits. Each
 * holds an entry's number below the upper half of its key's hash, or 0.
 */
#define CACHE_NUMBER_MASK 0xffffU

static ALWAYS_INLINE uint32_t *cache_place(uint32_t lane, uint32_t hash)
{
    if (LIKELY(lane == 0))
        return (uint32_t *)GEOMETRY.cache_index + (hash & GEOMETRY.cache_mask);
    return &lane_memory(lane)->cache_index[hash % LANE_CACHE_ENTRIES];
}

static ALWAYS_INLINE bool cache_entry_matches(const struct cache_entry *entry, struct cache_key key)
{
    return entry->key.position == key.position && entry->key.code == key.code &&
           entry->key.subject == key.subject;
}

static ALWAYS_INLINE struct cache_entry *cache_search(uint32_t lane, struct cache_key key)
{
    uint32_t hash = cache_hash(key);
    for (uint32_t way = 0; way < CACHE_WAYS; way++) {
        uint32_t place = *cache_place(lane, hash ^ way);
        struct cache_entry *entry = &cache_entries(lane)[place & CACHE_NUMBER_MASK];
        if (LIKELY((place ^ hash) <= CACHE_NUMBER_MASK && cache_entry_matches(entry, key)))
            return entry;
    }
    return NULL;
}

/*
 * cache_find() for a site of the first lane. Sites mostly come in the same order as last time, so
 * it tries those first, and fetches the next ahead.
 */
static ALWAYS_INLINE uint32_t cache_find_next_site(struct cache_key key)
{
    struct lane *lane = &scratch()->lanes[0];
    if (UNLIKELY(lane->generation != cache_generation()))
        return 0;
    struct cache_entry *entries = cache_entries(0), *last = &entries[lane->last_site];
    struct cache_entry *entry = &entries[last->successors[0]];
    if (!cache_entry_matches(entry, key)) {
        if (cache_entry_matches(last, key))
            return last->value;
        entry = &entries[last->successors[1]];
        if (!cache_entry_matches(entry, key) && UNLIKELY(!(entry = cache_search(0, key))))
            return 0;
        last->successors[1] = last->successors[0];
        last->successors[0] = (uint16_t)(entry - entries);
    }
    lane->last_site = (uint32_t)(entry - entries);
    __builtin_prefetch(&entries[entry->successors[0]]);
    __builtin_prefetch(&entries[entry->successors[1]]);
    return entry->value;
}

/* 0 if the key is not there. The shared lane has no cache. */
static ALWAYS_INLINE uint32_t cache_find(uint32_t lane, struct cache_key key, uint32_t generation)
{
    if (UNLIKELY(scratch()->lanes[lane].generation != generation))
        return 0;
    const struct cache_entry *entry = cache_search(lane, key);
    return entry ? entry->value : 0;
}

void cache_store(uint32_t lane, struct cache_key key, uint32_t generation, uint32_t value);
/* The same for a site, which is read far more often than a frame. */
void cache_store_site(uint32_t lane, struct cache_key key, uint32_t generation, uint32_t value);
/* Whether a key may have this address, or one that shares its bit in a sparse shadow. */
bool cache_needs_watch(VALUE object);
/*
 * To be called, in a lane, for each new class, module, method entry and instruction sequence. With
 * a sparse shadow, those in watched slots are enough.
 */
void cache_note_birth(uint32_t lane, VALUE object);
