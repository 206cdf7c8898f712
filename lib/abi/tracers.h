/* What the host and the agent agree on for the tracers. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum tracer_bits {
    TRACER_GC = 1 << 0,
    TRACER_RESOURCES = 1 << 1,
    TRACER_FD = 1 << 2,
    TRACER_MALLOC = 1 << 3,
    TRACER_MYSQL = 1 << 4,
    TRACER_POSTGRES = 1 << 5,
    TRACER_SQLITE = 1 << 6,
    TRACER_MEMCACHE = 1 << 7,
    TRACER_REDIS = 1 << 8,
    TRACER_REQUESTS = 1 << 9,
    TRACER_NATIVE = 1 << 16,
    TRACER_BUFFERS = 1 << 17, /* Ruby's own calls to malloc(), in every recording that can */
    /* Parts that the host turns on where the target allows. */
    TRACER_CODE_PATCHES = 1 << 22, /* the agent may patch an extension that is loaded later */
    TRACER_RSS_GROWTH = 1 << 23,   /* each request's page faults and the RSS are read */
    TRACER_GC_CLOCK = 1 << 24,
    TRACER_GETRUSAGE = 1 << 25,
    TRACER_GC_CALLS = 1 << 26,    /* Ruby 1.8 has no counters, so the agent keeps them */
    TRACER_STDIO = 1 << 27,       /* and its IO objects are C streams */
    TRACER_GVL_RELEASE = 1 << 28, /* frames are named before an extension releases the GVL */
    TRACER_UNTESTED_RUBY = 1 << 29,
    TRACER_PEAK_CLOCK = 1 << 30,

    TRACER_PARTS = TRACER_GC_CLOCK | TRACER_GETRUSAGE | TRACER_GC_CALLS | TRACER_STDIO |
                   TRACER_GVL_RELEASE | TRACER_UNTESTED_RUBY | TRACER_RSS_GROWTH,
    TRACERS_OF_SOCKETS = TRACER_FD | TRACER_MEMCACHE | TRACER_REDIS | TRACER_REQUESTS,
    TRACERS_OF_SQL = TRACER_MYSQL | TRACER_POSTGRES | TRACER_SQLITE,
    TRACERS_OF_HEAP = TRACER_MALLOC | TRACER_NATIVE,
    TRACERS_OF_ALL_MODULES =
        TRACERS_OF_SOCKETS | TRACERS_OF_SQL | TRACERS_OF_HEAP | TRACER_GVL_RELEASE,
};

/* What was found in the process that hides calls from a tracer. */
enum blind_spot {
    BLIND_TRILOGY = 1 << 0,
    BLIND_PASSENGER = 1 << 1,
    BLIND_HTTP2 = 1 << 2,
    BLIND_IO_URING = 1 << 3,
};

/* The library of one of TRACERS_OF_SQL is linked into an extension, and has no known functions. */
#define BLIND_UNNAMED(tracer) ((uint32_t)(tracer) << 8)
/* Its functions are known, but not all calls to them are hooked. */
#define BLIND_UNPATCHED(tracer) ((uint32_t)(tracer) << 16)

/*
 * A hooked slot leads to a stub, and the stub's binding says what the slot led to before. So the
 * bindings are the undo log of any number of slots, whoever patched them. They are never changed
 * or freed, since a stub's address can be copied out of a slot. Every version keeps `target` first.
 */
#define BINDING_COUNT 256
#define IMPORT_STUB_SIZE 16

/* Calls through the VM's own slots are counted as buffers. The stubs know the sizes of two. */
enum buffer_call {
    NOT_FOR_BUFFERS,
    BUFFERS_MALLOC,
    BUFFERS_CALLOC,
    BUFFERS_OTHER,
};

struct binding {
    uint64_t target;      /* 0 in an unused one */
    uint64_t helpers[2];  /* other functions of the target's module, or 0 */
    uint32_t import;      /* enum import_id */
    uint32_t for_buffers; /* enum buffer_call */
};

/* Where the VM counts its collections: offsets from the count of all runs, or 0. */
struct gc_layout {
    int16_t minor; /* the major runs follow it */
    int16_t compactions;
    int16_t clocks[2]; /* each a total of nanoseconds, then the timespec of its latest start */
};

/*
 * `run --gc` takes a snapshot as the VM exits. The agent waits there for as long as the host keeps
 * changing `lease`, and so goes on by itself if the host is killed.
 */
struct exit_wait {
    uint32_t lease; /* 0: do not wait */
    uint8_t is_waiting;
    uint8_t is_released; /* the snapshot is saved */
    uint8_t unused[2];
};

/* `run` renews no lease while it attaches to another process, which is slow on a busy machine. */
#define EXIT_LEASE_MILLISECONDS 10000

/* In the control page, for one recording. Any function may be 0. */
struct tracing {
    uint32_t on;          /* enum tracer_bits */
    uint32_t context_tag; /* the offset of the context's innermost jump buffer, or 0 */
    struct gc_layout gc;
    bool modules_changed;   /* between the host's search for slots and its hold */
    bool has_thread_events; /* extensions can hook a thread's waits for the GVL */
    uint64_t clock_gettime;
    uint64_t dl_iterate_phdr;
    uint64_t dladdr;
    uint64_t has_gvl;
    uint64_t during_gc;
    struct exit_wait exit_wait;
};

/*
 * How the agent opens /proc/self/statm. For reading, these flags do nothing, so no program's own
 * descriptor has them all.
 */
#define STATM_FLAGS (O_RDONLY | O_APPEND | O_DSYNC | O_NONBLOCK | O_NOFOLLOW)

/* A tally is a label and some counters. What they mean depends on its table. */
enum tally_table {
    TALLIES_UNFINISHED,
    /* These have few labels, and room is kept for them. */
    TALLIES_FD,
    TALLIES_MALLOC,
    /* Labels that find no room are summed in the tally whose index is the table's number. */
    TALLIES_FILES,
    TALLIES_MALLOC_SITES,
    TALLIES_MYSQL_TYPES, /* the statements follow the types */
    TALLIES_MYSQL_STATEMENTS,
    TALLIES_POSTGRES_TYPES,
    TALLIES_POSTGRES_STATEMENTS,
    TALLIES_SQLITE_TYPES,
    TALLIES_SQLITE_STATEMENTS,
    TALLIES_MEMCACHE,
    TALLIES_REDIS,
    TALLIES_ENDPOINTS,
    TALLIES_TLS, /* the reads and writes that were encrypted, by address */
    TALLY_TABLE_COUNT,
};

enum tally_counter {
    TALLY_CALLS,
    TALLY_TIME,

    TALLY_REQUESTED = 2, /* bytes, of a function */
    TALLY_ACTUAL,

    TALLY_READ = 2, /* bytes, of a file */
    TALLY_WRITTEN,

    TALLY_ALLOCATED = 2, /* of an endpoint */
    TALLY_GC_TIME,
    TALLY_QUERIES,
    TALLY_ALLOCATED_BYTES,
    TALLY_RSS_GROWTH,

    TALLY_SUCCESS = 2, /* a cache's responses */
    TALLY_NOT_FOUND,
    TALLY_EXISTS,
    TALLY_NOT_STORED,
    TALLY_ERROR,

    /* These are the greatest for one request or query, so a reset zeroes them. */
    TALLY_FIRST_MAXIMUM,
    TALLY_MAX_ALLOCATED_BYTES = TALLY_FIRST_MAXIMUM,
    TALLY_MAX_TIME,

    TALLY_COUNTERS,
};

/* A socket's label is one of these bytes, and then a struct sockaddr in hexadecimal. */
enum address_role {
    ADDRESS_OF_PEER = 1,
    ADDRESS_OF_SERVER,
    ADDRESS_OF_UNCONNECTED,
};

#define MAX_LABEL_LENGTH 2048

struct tally {
    uint32_t next;
    uint32_t label; /* an offset into the labels */
    int32_t line;
    uint16_t length;
    uint16_t table; /* written last */
    uint64_t counters[TALLY_COUNTERS];
};

struct gc_counts {
    uint64_t minor;
    uint64_t major;
    uint64_t time;
};

enum usage_figure {
    USAGE_USER_TIME,
    USAGE_SYSTEM_TIME,
    USAGE_MINOR_FAULTS,
    USAGE_MAJOR_FAULTS,
    USAGE_VOLUNTARY_SWITCHES,
    USAGE_INVOLUNTARY_SWITCHES,
    USAGE_BYTES_READ,
    USAGE_BYTES_WRITTEN,
    USAGE_RSS,
    USAGE_PEAK_RSS,
    USAGE_FIGURES,
};

/* What the host has read from outside. Only the host writes it. */
struct trace_readings {
    uint32_t on;     /* those that were asked for, and the parts that run */
    uint32_t hooked; /* the tracers for which a slot was hooked at attach */
    uint32_t missed; /* and those for which one could not be */
    uint32_t blind_spots;
    uint32_t resets;
    uint8_t gc_is_readable;
    struct gc_counts gc_before;
    struct gc_counts gc;
    uint64_t usage_before[USAGE_FIGURES];
    uint64_t usage[USAGE_FIGURES];
};

struct trace_header {
    struct trace_readings outside;

    uint32_t tallies_used;
    uint32_t labels_used;
    uint32_t hooked; /* as above, in modules loaded later */
    uint32_t missed;
    uint32_t blind_spots;
    uint32_t crowded; /* the tracers that had no room to follow a descriptor or a thread */

    /* Each `_since` is `resets` + 1 when its figures began, so that those before a reset are
     * ignored. */
    struct gc_counts gc; /* what the agent last saw, for when the process is gone */
    uint32_t pauses_since;
    uint64_t pause_began; /* the VM's total GC time then */
    uint64_t longest_pause;
    uint32_t usage_since;
    uint64_t first_usage[USAGE_FIGURES];
    uint64_t usage[USAGE_FIGURES];
};

/* `start` is an offset or an address, as in struct agent_geometry. `capacity` counts items. */
struct trace_array {
    uint64_t start;
    uint64_t capacity;
};

struct trace_geometry {
    /* Shared. */
    uint64_t header;
    struct trace_array tallies;
    uint64_t baseline; /* a copy of the tallies at the last reset */
    struct trace_array labels;
    /* Private. */
    uint64_t scratch;
    struct trace_array buckets;
    struct trace_array threads;
    struct trace_array descriptors;
    struct trace_array connections;
    struct trace_array handles;
    struct trace_array sites;
};

#define TRACE_SCRATCH_SIZE 4096
#define THREAD_STATE_SIZE 128
#define DESCRIPTOR_SIZE 16
#define CONNECTION_SIZE 3072
#define HANDLE_SIZE 32
