/*
 * The stores that `memprof leaks` records during its wait: which line put something into which
 * object. Only objects that are old, or older than the wait, count as holders.
 */
#pragma once

#include "abi/tracers.h"

/* In the control page. */
struct store_setup {
    uint8_t gate;
    uint8_t has_young;
    uint32_t first_patch; /* in the undo log, plus one; 0 if the hooks are not in */
};

/* In the shared header. Entry 0 of both tables is not used. */
struct store_counts {
    uint32_t holders;
    uint32_t sites;
    uint64_t hits;
    uint64_t stacks_taken;
    uint64_t frames_taken; /* in those stacks, which tells the host what a stack costs here */
    uint64_t missed; /* hits for which the tables had no room, or whose frames could not be read */
};

/* A slot is reused once its object dies, so the key has the object's row as well as its address. */
struct store_holder {
    uint32_t next;
    uint32_t row; /* its entry in the shadow */
    uint64_t address;
    uint64_t first_length;
    uint64_t length;       /* at the latest store; 0 unless it is an Array, a Hash or a String */
    uint32_t pending_site; /* the latest store, if it was seen before it changed the length */
    uint32_t moved_to;     /* the record that a compaction made of it, or STORE_HOLDER_DEAD */
    /* The line of the latest store mostly makes the next one too, and then needs no search. */
    uint64_t last_pc;
    uint32_t last_site;
    uint32_t last_generation;
};

#define STORE_HOLDER_DEAD UINT32_MAX

/* One line's stores into one holder. */
struct store_site {
    uint32_t next;
    uint32_t holder;
    uint32_t frame;
    uint32_t line_is_stale; /* JIT code had not saved its position, so only the method is known */
    uint32_t stack;         /* the most common of a few samples, by Boyer and Moore's vote */
    uint32_t votes;
    uint32_t value_site;   /* where the latest recorded object that it stored was allocated */
    uint32_t value_length; /* of that object, then */
    uint64_t value;        /* its address */
    uint64_t hits;
    uint64_t added; /* to the holder's length */
};

struct store_geometry {
    /* Shared. */
    struct trace_array holders;
    struct trace_array sites;
    struct trace_array young; /* marks of recorded objects that were young at the first snapshot */
    /* Private, and adjacent. */
    struct trace_array holder_buckets;
    struct trace_array site_buckets;
};

static inline uint64_t young_mark(uint64_t address, uint32_t row)
{
    return (address ^ (uint64_t)row << 32) * 0x9e3779b97f4a7c15U | 1;
}

/* A mark is at this place in `young`, or at the one that differs in the last bit. */
static inline uint64_t young_place(uint64_t mark, uint64_t capacity)
{
    return mark >> 32 & (capacity - 1);
}
