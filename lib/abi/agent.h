/*
 * What the host and the agent agree on. The agent is freestanding, so this header needs no libc.
 *
 * The resident area lies within reach of the VM's code and is never unmapped, since a thread or a
 * Fiber may return into it at any later time:
 *
 *     control page | undo log | routines | stubs | the agent's code | import stubs | bindings
 *
 * The tables lie anywhere. Their first part is shared with the keeper, and the rest is private.
 * Detach maps zero pages over them, so they hold indexes and never pointers that are followed.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "abi/buffers.h"
#include "abi/census.h"
#include "abi/hooks.h"
#include "abi/native.h"
#include "abi/stores.h"
#include "abi/tracers.h"
#include "abi/vm.h"

enum {
    AREA_CONTROL = 0,
    AREA_UNDO_LOG = 0x1000,
    AREA_TABLES_ADDRESS = AREA_UNDO_LOG + 32, /* a member of the undo log, which fork() keeps */
    AREA_ROUTINES = 0x5000,
    AREA_STUBS = 0x6000,
    AREA_STORE_STUBS = 0x7800,
    /* These are also in agent.ld. */
    AREA_CODE = 0x8000,
    AREA_IMPORT_STUBS = 0x35000,
    AREA_BINDINGS = 0x36000, /* writable, and unlike the control page kept by fork() */
    AREA_SIZE = 0x38000,
};

/* Interned tables. Each record starts with the index of the next in its bucket; index 0 is none. */
enum table_id {
    TABLE_ROWS,
    TABLE_NODES,
    TABLE_FRAMES,
    TABLE_TEXT,
    TABLE_COUNT,
};

#define TEXT_UNIT 8
#define TEXT_MAX_LENGTH 4096

struct agent_text {
    uint32_t next;
    uint32_t length;
    char bytes[]; /* padded to a whole TEXT_UNIT */
};

enum frame_flags {
    FRAME_SINGLETON = 1, /* `owner` names the object that has the method, not its class */
    FRAME_TRUNCATED = 2, /* stands for the outer frames of a stack that was cut */
    FRAME_C_METHOD = 4,
    FRAME_NATIVE = 8, /* `file` is a native_module, and `line` a return address in its file */
    /* The method dispatches a controller's action, a job or a Rake task. */
    FRAME_RUNS_ACTION = 16,
    FRAME_RUNS_JOB = 32,
    FRAME_RUNS_TASK = 64,
    FRAME_RUNS_ANY = FRAME_RUNS_ACTION | FRAME_RUNS_JOB | FRAME_RUNS_TASK,
    FRAME_ENTRY = 128, /* with one of those: no real frame, but the name of what was dispatched */
};

/* From 3.4 on, eval'd code has this label and not its method's name, so it gets a `method_id`. */
#define EVAL_LABEL "<compiled>"

/* An allocation site has only `file` and `line`; a C method has neither. */
struct agent_frame {
    uint32_t next;
    uint32_t file;
    int32_t line;
    uint32_t owner;
    uint32_t label;
    uint32_t flags;
    uint64_t method_id;
    uint32_t method_name; /* filled in later from `method_id`; not part of the key */
    uint32_t unused;
};

struct agent_node {
    uint32_t next;
    uint32_t parent;
    uint32_t frame;
    uint32_t first_row; /* not part of the key */
};

/* A row's `class_name` is a text, a text that names an anonymous class's ancestor, or a kind. */
#define CLASS_ANONYMOUS 0x40000000U
#define CLASS_KIND 0x80000000U
#define CLASS_VALUE_MASK 0x3fffffffU

/* In place of a node: there was no room for the stack, or it had no frames. */
#define STACK_LOST 0xffffffffU
#define STACK_EMPTY 0xfffffffeU

/*
 * By default, stacks become rarer once a window has this many. A short program needs them all, and
 * in a server they are a quarter of the cost.
 */
#define STACKS_BEFORE_THINNING 1024
#define STACK_THINNING 4

struct agent_row {
    uint32_t next;
    uint32_t site;
    uint32_t class_name;
    uint32_t stack;
    uint32_t epoch;
    uint8_t lane;        /* only this lane counts here, so counting takes no lock */
    uint8_t is_exact;    /* it is no sample of other objects or bytes; see abi/buffers.h */
    uint16_t slot_size;  /* of each of its objects; 0 if that is not known, or it has none */
    uint32_t is_thinned; /* its stacks were taken STACK_THINNING times as rarely */
    union {
        uint32_t without_stack; /* in a node's first row: the same row without a stack */
        uint32_t tally;         /* in an exact row: its struct buffer_tally, or 0 */
    };
};

/* A row's counters lie apart from its key, since the hot paths touch nothing else of it. */
struct row_sums {
    uint64_t allocated;
    uint64_t buffer_bytes;
};

static inline uint32_t table_unit_size(enum table_id id)
{
    switch (id) {
    case TABLE_ROWS:
        return sizeof(struct agent_row);
    case TABLE_NODES:
        return sizeof(struct agent_node);
    case TABLE_FRAMES:
        return sizeof(struct agent_frame);
    default:
        return TEXT_UNIT;
    }
}

/* The memory that one unit takes. */
static inline uint32_t table_unit_cost(enum table_id id)
{
    return table_unit_size(id) + (id == TABLE_ROWS ? sizeof(struct row_sums) : 0);
}

/* A lane is a Ractor. The last one is shared by all that find no free lane. */
#define LANE_COUNT 64
#define LANE_SHARED (LANE_COUNT - 1)

#define EPOCH_MASK 0x7fffffffU

/* Counters that only grow, so that a reset can subtract what they were. */
struct agent_totals {
    uint64_t dropped;
    uint64_t dropped_bytes; /* under --sample, an estimate for all objects */
    uint64_t untracked;
    int64_t vm_surplus; /* how far the VM's count has pulled ahead of the hooks' */
    uint64_t vm_checks;
};

/* The span of time that a report covers. The host replaces it in one write. */
struct agent_window {
    uint64_t started_at; /* nanoseconds since the Unix epoch */
    uint64_t started_since_boot;
    uint64_t seen_before;
    uint64_t forks_before;
    struct agent_totals before;
    uint32_t epoch;    /* rows of other epochs are from before a reset */
    uint32_t execs;    /* children that checked in, and then started another program unrecorded */
    bool is_for_prune; /* it stands in for the true window while the tables are rewritten */
};

/* What a report needs to know, kept here so that it can be made without the state folder. */
struct agent_session {
    uint64_t id;
    uint64_t pause;
    uint64_t unobserved;
    uint32_t sample;
    uint32_t stacks;
    uint32_t layout_source;
    char ruby_version[20];
    uint8_t follows_children;
    uint8_t allows_children; /* a forked child lifts Yama's restriction, so the keeper can attach */
    uint8_t counts_buffers;
    uint8_t thins_stacks;
};

/* The bytes that all growing tables share. Each has the address space to take them all. */
struct agent_budget {
    uint64_t limit;      /* the host lowers it from `full_limit` while memory is short */
    uint64_t full_limit; /* what --max-memory leaves */
    uint64_t fixed;      /* the rest of --max-memory: the area, caches and hash buckets */
    uint64_t used;
    uint64_t refused_at; /* `limit` plus one when a table last could not grow, or 0 */
    uint64_t pruned_at;  /* the size of the rows, stacks and names at the last prune, or 0 */
};

/* Ruby 1.8's latest object, which had no class yet when it was seen. */
struct agent_newborn {
    uint64_t object; /* or 0 */
    uint32_t row;    /* a placeholder for its site, whose count leaves it out */
    uint32_t stack;
    bool is_thinned;
};

/* The start of the shared part. The target can write to all of it, so the host trusts none. */
struct agent_shared {
    struct agent_session session;
    struct agent_window window;
    struct agent_totals totals;
    struct agent_budget budget;
    uint32_t used[TABLE_COUNT];
    uint32_t chunks_used;
    uint32_t smallest_slot; /* for the size of those chunks */
    uint32_t lanes_used;
    uint32_t move_sequence; /* odd while objects are moving and the shadow has yet to follow */
    uint8_t layout_rejected;
    uint8_t parallel; /* several Ractors ran, so the VM's own count is not exact */
    uint8_t counted_at_exit;
    struct agent_newborn newborn;
    struct store_counts stores;
    struct buffer_totals buffers;
    struct {
        _Alignas(64) uint64_t seen;
        uint64_t next_event;    /* the value of `seen` at which the next sample or check is due */
        uint64_t latest_object; /* it usually owns the next buffer, but may have been freed */
        uint32_t uncounted_row; /* has one more object than it says, unless 0 */
    } lanes[LANE_COUNT];
    uint64_t forks; /* the children that have checked in, in any window */
};

/*
 * The shadow says which row the object in each heap slot belongs to. A directory maps each granule
 * of the address space to a chunk with an entry for each slot that can start there.
 */
#define SHADOW_GRANULE_BITS 14
#define SHADOW_GRANULE (1U << SHADOW_GRANULE_BITS)
/* The geometry counts chunks of this usual size. */
#define SHADOW_CHUNK_ENTRIES ((SHADOW_GRANULE + USUAL_SLOT_SIZE - 1) / USUAL_SLOT_SIZE)
#define SHADOW_MAX_CHUNK_ENTRIES (SHADOW_GRANULE / MIN_SLOT_SIZE)
#define SHADOW_CHUNK_BITS 24 /* a directory entry is granule << SHADOW_CHUNK_BITS | chunk */
#define SHADOW_PROBES 32
/* Marks the entry of an object that got no row. The other bits then hold the epoch. */
#define SHADOW_DROPPED 0x80000000U

/* These two divide only by constants, and are safe with a size that the target has overwritten. */
static inline uint32_t shadow_chunk_entries(uint32_t smallest_slot)
{
    return smallest_slot == MIN_SLOT_SIZE ? SHADOW_MAX_CHUNK_ENTRIES : SHADOW_CHUNK_ENTRIES;
}

static inline uint32_t shadow_index_in_chunk(uint64_t address, uint32_t smallest_slot)
{
    uint32_t offset = address & (SHADOW_GRANULE - 1);
    return smallest_slot == MIN_SLOT_SIZE ? offset / MIN_SLOT_SIZE : offset / USUAL_SLOT_SIZE;
}

/*
 * From this --sample on, the shadow is sparse. In the directory's place it has a bit for each slot
 * whose reuse the agent must hear of, and then the heads of a chained hash table, whose records
 * take the chunks' place. Slots that are far apart share a bit, and always a chain too.
 */
#define SPARSE_SHADOW_SAMPLE 32
#define SPARSE_MAX_STEPS 4096

/* It stays in its chain, to be used again. */
struct sparse_record {
    uint32_t next;
    uint32_t entry;
    uint64_t object; /* 0 if it is vacant */
};

static inline bool shadow_is_sparse(uint32_t sample)
{
    return sample >= SPARSE_SHADOW_SAMPLE;
}

/* The bits take a quarter of the directory. */
static inline uint64_t sparse_bit_count(uint32_t directory_mask)
{
    return (directory_mask + 1ULL) * 16;
}

static inline uint64_t sparse_bit_of(uint64_t object, uint32_t directory_mask)
{
    return object / MIN_SLOT_SIZE & (sparse_bit_count(directory_mask) - 1);
}

/* There is a chain for each granule's worth of bits. */
static inline uint32_t sparse_chain_count(uint32_t directory_mask)
{
    return (uint32_t)(sparse_bit_count(directory_mask) / SHADOW_MAX_CHUNK_ENTRIES);
}

/* Of the head of the object's chain, from the start of the directory. */
static inline uint64_t sparse_head_offset(uint64_t object, uint32_t directory_mask)
{
    uint64_t chain = object >> SHADOW_GRANULE_BITS & (sparse_chain_count(directory_mask) - 1);
    return sparse_bit_count(directory_mask) / 8 + chain * sizeof(uint32_t);
}

/* The size of what `chunks_used` counts. */
static inline uint32_t shadow_unit_size(uint32_t sample, uint32_t smallest_slot)
{
    return shadow_is_sparse(sample) ? sizeof(struct sparse_record)
                                    : shadow_chunk_entries(smallest_slot) * sizeof(uint32_t);
}

static inline uint64_t shadow_chunk_of(uint64_t directory_entry)
{
    return directory_entry & ((1U << SHADOW_CHUNK_BITS) - 1);
}

/* A dropped object has no row to show its epoch, so its entry is compared with the current one. */
static inline bool shadow_entry_is_stale(uint32_t entry, uint32_t epoch)
{
    return entry & SHADOW_DROPPED && entry != (SHADOW_DROPPED | epoch);
}

/* Adjacent granules probe adjacent entries first, so a heap touches few pages of the directory. */
static inline uint32_t shadow_probe(uint64_t granule, uint32_t attempt, uint32_t mask)
{
    uint32_t step = (uint32_t)((granule >> 6) * 0x9e3779b97f4a7c15U >> 32) | 1;
    return ((uint32_t)granule + attempt * step) & mask;
}

struct table_geometry {
    uint64_t records;
    uint64_t buckets;
    uint32_t capacity;
    uint32_t bucket_mask;
};

/* Where each table is: offsets as the host plans them, addresses in the control page. */
struct agent_geometry {
    /* What the fast paths need comes first, to share cache lines. */
    uint64_t shared;
    uint64_t scratch; /* struct agent_scratch */
    uint64_t directory;
    uint64_t chunks;
    uint32_t directory_mask;
    uint32_t cache_mask;
    uint64_t cache; /* a large one for the first lane */
    uint64_t cache_index;
    uint64_t row_sums; /* a struct row_sums for each row */
    struct table_geometry tables[TABLE_COUNT];
    uint64_t exit_counts; /* a struct row_count for each row, untouched until the VM exits */
    uint64_t cached_addresses;
    uint64_t lane_memory; /* LANE_MEMORY_SIZE for each of `lane_capacity` lanes */
    uint32_t chunk_capacity;
    uint32_t cached_mask;
    uint32_t lane_capacity;
    uint32_t unused;
    struct store_geometry stores;
    struct buffer_geometry buffers;
    struct trace_geometry traces;
    struct native_geometry native; /* all 0 below NATIVE_MAX_MEMORY_FLOOR */
};

static inline uint32_t shadow_capacity(const struct agent_geometry *geometry, uint32_t unit_size)
{
    return (uint32_t)(geometry->chunk_capacity * sizeof(uint32_t[SHADOW_CHUNK_ENTRIES]) /
                      unit_size);
}

#define AGENT_SCRATCH_SIZE 12288
#define LANE_MEMORY_SIZE 65536
#define CACHE_ENTRY_SIZE 32

enum frame_access {
    ACCESS_CHECKING, /* the offsets are not proved yet */
    ACCESS_DIRECT,
    ACCESS_API,
};

/* The fast path is on only with ACCESS_DIRECT, and while memprof itself is not allocating. */
enum fast_path {
    FAST_NONE,
    FAST_ANY_LAYOUT,
    FAST_USUAL_LAYOUT,
};

/* The names whose IDs the agent needs. */
enum known_id {
    ID_ACTION_NAME,
    ID_NAME,
    ID_REQUIRE,
    ID_REQUIRE_RELATIVE,
    ID_LOAD,
    ID_LOAD_FROM_BINARY,
    ID_COMPILE_FILE,
    KNOWN_ID_COUNT,
};

/* What the agent has found out about this process. Only its successes outlast a recording. */
struct agent_learned {
    uint64_t page_mask;        /* from a slot to its page, where slots differ in size; else 0 */
    uint64_t context_location; /* an address, or an offset from the thread pointer */
    uint8_t frame_access;
    uint8_t checks_passed;
    uint8_t heap_attempts;
    bool context_in_tls;
    uint64_t quiet_thread; /* allocates for memprof at the moment, and is not counted */
    uint64_t stat_key;     /* the Symbol :total_allocated_objects */
    uint64_t ids[KNOWN_ID_COUNT];
    struct heap_layout heap;
};

/* Fixed for the life of an area, so that a thread that was held inside the agent can go on. */
struct agent_config {
    struct agent_geometry geometry;
    struct vm_description vm;
};

/* A forked child counts itself in the inherited tables, so that a report can tell if it is lost. */
struct check_in {
    uint64_t recording_id; /* of those tables, or 0 */
    uint64_t number;       /* their `forks` with this child */
    int64_t pid;           /* tells it from its own vfork children, which share this page */
};

/* Wiped by fork(), which closes the gate in the child. */
struct agent_control {
    uint8_t gate;            /* zero: hooks pass through */
    uint8_t traces_heap;     /* a tracer wants the calls that are hooked for buffers too */
    uint8_t fast;            /* enum fast_path */
    uint8_t skips_unsampled; /* hooks only count down to the next sample, whoever the caller is */
    uint32_t sample;
    uint32_t stacks;
    uint32_t wipes;        /* how often a reset has emptied the tables */
    uint64_t recording_id; /* zero once the tables are released */
    /* While `skips_unsampled`, in bytes of small buffers; 0 at first. */
    uint64_t until_buffer_sample;
    struct store_setup stores;
    struct agent_learned learned;
    struct agent_config config;
    struct tracing tracing;
    struct native_setup native;
    struct buffer_setup buffers;
    struct check_in check_in;
};
