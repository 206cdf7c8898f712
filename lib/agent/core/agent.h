/*
 * What every part of the agent uses.
 *
 * The agent runs inside Ruby's allocator, so it never allocates, waits or runs Ruby code. Ruby may
 * longjmp out of it, and its tables may turn to zeros between any two instructions. So it takes no
 * lock, bounds every loop, and follows only pointers from the control page or the VM.
 */
#pragma once

#include <stddef.h>

#include "abi/agent.h"
#include "agent_arch.h"
#include "freestanding/ruby/objects.h"

#pragma GCC visibility push(hidden)

#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
/* Lets the compiler use constants for what the condition compares. */
#define ASSUME(condition) ((condition) ? (void)0 : __builtin_unreachable())
#define NOINLINE __attribute__((noinline))
/* These functions lie together, in as few pages and cache lines as possible. */
#define HOT __attribute__((hot))
#define COLD __attribute__((noinline, cold))
#define ALWAYS_INLINE inline __attribute__((always_inline))

#define ATOMIC_LOAD(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)
#define ATOMIC_STORE(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELEASE)
#define ATOMIC_ADD(place, amount) __atomic_fetch_add(&(place), amount, __ATOMIC_ACQ_REL)
#define ATOMIC_SWAP_IF(place, expected, value)                                                     \
    __atomic_compare_exchange_n(&(place), expected, value, false, __ATOMIC_ACQ_REL,                \
                                __ATOMIC_ACQUIRE)

/* Placed by the linker script. */
extern struct agent_control control;

#define VM (control.config.vm)
#define GEOMETRY (control.config.geometry)

/* Calls one of Ruby's functions: RUBY(int, sourceline, void)(). */
#define RUBY(result, name, ...) ((result(*)(__VA_ARGS__))VM.api.name)

struct lane {
    _Alignas(64) uint64_t owner;
    uint32_t last_site;  /* its place in the cache */
    uint32_t generation; /* of what is in its cache */
    /* Of the latest object that is not internal. */
    uint64_t latest_position; /* see site_position(); 0 if `latest_row` is not known */
    uint32_t latest_row;      /* without a stack */
    uint64_t until_sample;    /* the bytes of small buffers to the next sample; 0 at first */
    /* The latest small buffer, since malloc() does not say what size was asked for. */
    uint64_t latest_block;
    uint32_t latest_block_size;
    /* The latest request to the transient heap. If it is refused, it goes to malloc(). */
    uint32_t transient_size;
    uint32_t transient_paid;  /* how much of it is counted already */
    uint32_t transient_count; /* of the buffers that were granted before it */
    uint32_t early_bytes;     /* a request for `early_object`, which had no row yet */
    VALUE early_object;
    uint32_t cached_sites; /* the entries in use at each end of its cache */
    uint32_t cached_frames;
    bool is_thinned; /* the interval that ends at `next_sample` */
    uint64_t next_sample;
    uint64_t next_check;
    uint64_t random;
};

/* State of one recording that the host has no use for. */
struct agent_scratch {
    uint32_t flushes;
    uint32_t purges; /* since the last flush */
    uint32_t code_births;
    uint32_t frames_named;
    uint32_t named_in; /* control.wipes then */
    bool has_baseline;
    bool moves_followed;
    uint64_t vm_baseline;
    uint64_t last_compaction; /* the GC count then, plus one */
    uint32_t markings;        /* Ruby 1.8's collections */
    uint64_t only_thread;     /* Ruby 1.8's thread pointer, once it has allocated */
    uint64_t laneless_bytes;  /* of the small buffers of LANE_SHARED, which samples by this sum */
    struct lane lanes[LANE_COUNT];
};

_Static_assert(sizeof(struct agent_scratch) <= AGENT_SCRATCH_SIZE, "the host reserves too little");

static inline struct agent_shared *shared(void)
{
    return (struct agent_shared *)GEOMETRY.shared;
}

static inline struct agent_scratch *scratch(void)
{
    return (struct agent_scratch *)GEOMETRY.scratch;
}

/*
 * A reset empties the tables while no thread is in the agent's code, but one can be in a function
 * that the agent called. Indexes from before such a call are stale if `control.wipes` has changed.
 */
static inline bool tables_were_emptied(uint32_t wipes_before)
{
    return ATOMIC_LOAD(control.wipes) != wipes_before;
}

static inline void fast_path_stop(void)
{
    control.skips_unsampled = false;
    control.fast = FAST_NONE;
}

/* Ractors would lose each other's counts in the one countdown of the stubs. */
static inline void note_parallel(void)
{
    shared()->parallel = true;
    control.skips_unsampled = false;
}

static inline uint64_t word_at(uint64_t address)
{
    return *(const uint64_t *)address;
}

static inline uint32_t object_type(VALUE object)
{
    return object_flags(object) & T_MASK;
}

static inline uint32_t object_kind(VALUE object)
{
    /* The test comes first so that the fast path loads the mask only for an internal object. */
    uint32_t type = object_type(object);
    return type == T_IMEMO ? object_flags(object) & VM.kind_mask : type;
}

static inline bool is_module(VALUE value)
{
    return is_heap_object(value) &&
           (object_type(value) == T_CLASS || object_type(value) == T_MODULE);
}

/* Whether `size` bytes, at most a page, can be read. It costs system calls: for guesses only. */
static inline bool is_readable(uint64_t address, uint32_t size)
{
    return address >= PAGE_BYTES && address % 8 == 0 && arch_can_read(address) &&
           ((address ^ (address + size - 1)) < PAGE_BYTES || arch_can_read(address + size - 8));
}

static ALWAYS_INLINE bool bit_is_set(const uint64_t *bits, uint64_t index)
{
    return __atomic_load_n(&bits[index / 64], __ATOMIC_RELAXED) >> index % 64 & 1;
}

static inline void bit_set(uint64_t *bits, uint64_t index)
{
    if (!bit_is_set(bits, index))
        __atomic_fetch_or(&bits[index / 64], 1ULL << index % 64, __ATOMIC_ACQ_REL);
}

static inline void bit_clear(uint64_t *bits, uint64_t index)
{
    __atomic_fetch_and(&bits[index / 64], ~(1ULL << index % 64), __ATOMIC_ACQ_REL);
}

static inline uint32_t hash_mix(uint64_t value)
{
    return (uint32_t)(value * 0x9e3779b97f4a7c15U >> 32);
}
