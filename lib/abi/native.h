/* What the host and the agent agree on for --native. */
#pragma once

#include "abi/blocks.h"
#include "base/memory_range.h"

/* Below this --max-memory, its tables are left out. */
#define NATIVE_MAX_MEMORY_FLOOR (16ULL << 20)
#define NATIVE_FIRST_INTERVAL (16U << 10)
#define NATIVE_MAX_INTERVAL (1U << 30)

/* In the control page, for one recording. */
struct native_setup {
    uint32_t interval; /* in bytes; 0 lets the agent choose */
    uint32_t unused;
    uint64_t secret;
    uint64_t program_entry;
    uint64_t find_object;        /* _dl_find_object(), or 0 */
    struct memory_range vm_loop; /* vm_exec(), which is entered once for each run of Ruby frames */
    struct memory_range allocator; /* the module with malloc(), unless that is Ruby's own */
};

#define NATIVE_BUILD_ID_SIZE 32
#define NATIVE_PATH_SIZE 408

/*
 * How the agent finds a module's headers. It follows these addresses, and shared memory is not to
 * be trusted, so it copies the key and uses it only if the seal fits.
 */
struct native_module_key {
    uint64_t bias;
    uint64_t headers;
    uint64_t headers_hash;
    uint64_t build_id_hash;
    uint64_t build_id_address;
    uint32_t build_id_size;
    uint32_t header_count;
    uint64_t seal; /* a hash of the rest and of the secret in the control page */
};

/* One load of a module. Times are nanoseconds after boot. */
struct native_module {
    struct native_module_key key;
    uint64_t bias;
    uint64_t start;
    uint64_t end;       /* written last */
    uint64_t loaded_at; /* 0 if before the recording */
    uint64_t unloaded_at;
    uint8_t build_id_size;
    uint8_t unused[7];
    uint8_t build_id[NATIVE_BUILD_ID_SIZE];
    char path[NATIVE_PATH_SIZE];
};

/* Bytes are estimates. The counters only grow. */
struct native_tally {
    uint32_t next;
    uint32_t stack;
    uint32_t epoch;
    uint32_t unused;
    uint64_t samples;
    uint64_t allocated;
    uint64_t released;
    uint64_t untracked; /* allocated, with no room to see when they are released */
};

struct native_header {
    uint32_t modules_used;
    uint32_t tallies_used;
    uint32_t blocks_used;
    uint32_t frames_epoch;
    uint32_t frames;      /* walked in that epoch, until the interval has stopped growing */
    uint32_t interval;    /* the latest; 0 without --native */
    uint64_t interpreter; /* an address in it */
    uint32_t lost_epoch;
    uint32_t modules_lost;
    uint64_t bytes_lost; /* sampled in that epoch, when there was no room for any tally */
};

/* Entry 0 of the first two arrays is not used. */
struct native_geometry {
    /* Shared. */
    uint64_t header;
    struct trace_array modules;
    struct trace_array tallies;
    /* Private. */
    struct block_geometry blocks;
    struct trace_array tally_buckets;
    struct trace_array streams;
    struct trace_array rules;
    struct trace_array workspaces;
};

#define NATIVE_STREAM_SIZE 16
#define NATIVE_RULE_SIZE 32
#define NATIVE_WORKSPACE_SIZE 8192
