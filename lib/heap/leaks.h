/* What grew between two heaps, and who holds it. It outlives the heaps. Names are any bytes. */
#pragma once

#include "heap/graph.h"

struct leak_site {
    const char *file; /* NULL if these objects' allocation was not recorded */
    int32_t line;
    const char *class_name;
    uint64_t retained;
    uint64_t bytes;
    uint64_t entries; /* those of them that the holder refers to itself */
    uint32_t origin;  /* as in struct heap_site */
    uint32_t stack;   /* likewise: the most common among them */
};

struct leak_frame {
    const char *method; /* or NULL */
    const char *file;   /* or NULL */
    int32_t line;       /* 0 if only the method is known */
    const char *module; /* only in a frame of C code */
    const char *source; /* the text of the line, or NULL; only in a store's two places */
    bool in_app;
};

/* Code that adds to a holder. */
struct leak_store {
    struct leak_frame place;     /* the innermost Ruby frame */
    struct leak_frame app_place; /* the innermost of the application; its file is NULL if none is */
    GArray *frames;              /* struct leak_frame, from `place` outwards */
    const char *entry; /* the action, job or task that it ran in, as in --by entry; or NULL */
    bool observed;     /* else it is inferred, from where the entries were allocated */
    bool is_by_rate;   /* inferred in another way: it stored about as often as an entry came */
    uint64_t count;    /* ranks it among the holder's stores of its kind */
};

/* An object through which a holder has gained: a collection, or the owner of a variable. */
struct leak_member {
    uint64_t address;
    uint32_t row; /* as in struct heap_site */
    uint32_t length;
    bool has_grown; /* it got longer, so its stores are judged by what they added */
};

struct leak_entry {
    uint64_t address;
    uint32_t row;
};

/* When two rows are merged, the trend that comes later in this list wins. */
enum leak_trend {
    TREND_LEVELLED,
    TREND_CYCLIC,
    TREND_UNCLEAR,
    TREND_RISING,
};

/* What has become of the collection or String that a holder's name stood for at first. */
enum leak_renewal {
    RENEWAL_NONE,
    RENEWAL_COPIED,     /* another has its place, which may be a longer copy, as with += */
    RENEWAL_BEGUN_ANEW, /* another has its place, and lacks its entries */
};

struct leak {
    const char *holder;     /* or NULL */
    const char *owner;      /* the short name to search the code for */
    const char *class_name; /* NULL in a row of survivors that no store accounts for */
    uint64_t address;       /* of the holder, or of the first of several */
    uint64_t holders;       /* that have this name */
    int64_t entries_added;
    uint64_t objects; /* new ones that only this holder keeps alive */
    int64_t bytes;    /* theirs, and the holder's own growth */
    /* New objects that other holders keep too. With three or more holders it is a lower bound. */
    uint64_t shared_objects;
    uint64_t shared_bytes;
    GPtrArray *shared_with; /* const char *: a few of those holders */
    GArray *sites;          /* struct leak_site of all its objects, most objects first */
    GArray *stores;         /* struct leak_store: observed before inferred, the most first */
    GArray *pids;           /* int */
    enum leak_trend trend;
    int64_t bytes_per_hour; /* with what is shared and what is native; 0 between two dumps */
    uint64_t native_bytes;  /* that its objects keep in C, beyond what `bytes` has */
    bool significant;       /* it has gained enough to be growing or bounded */
    bool on_stack;          /* only running code holds it, so it is a leak only if it is rising */
    bool is_stack_word;     /* no variable holds it, so it may be garbage behind a stale word */
    bool is_internal;       /* the VM keeps these objects for its own purposes */
    bool is_string;         /* the holder is a String, so its entries are bytes */

    /* For joining it to the stores, and to the same holder in another snapshot. */
    bool grows_within;         /* its entries get larger, though there are no more of them */
    enum leak_renewal renewal; /* a compaction looks like one too */
    GArray *members;           /* struct leak_member */
    GArray *entries;           /* struct leak_entry: a sample of the new ones */
    uint32_t origin;           /* of the holder itself, as in struct heap_site */
};

enum finding_kind {
    FINDING_NATIVE,
    FINDING_GARBAGE,
    FINDING_GC_DISABLED,
    FINDING_FRAGMENTATION,
};
#define FINDING_KIND_COUNT (FINDING_FRAGMENTATION + 1)
const char *finding_kind_name(enum finding_kind kind);

/* Growth that no holder explains. */
struct leak_finding {
    enum finding_kind kind;
    int pid;
    uint64_t bytes;
    uint64_t bytes_per_hour; /* 0 unless it can be expected to go on */
    const char *text;        /* whole sentences: the cause, and what to do */
    GArray *frames;          /* struct leak_frame, innermost first; may be empty */
};

/* In a shorter wait, a cache that is filling cannot be told from a leak. */
#define LEAKS_MIN_WINDOW (15 * 1000000000ULL)

/* The VM's own caches and code come and go in larger amounts. */
#define SIGNIFICANT_INTERNAL_BYTES (1 << 20)

struct leaks {
    /* struct leak: the growing, the bounded and the slight, with the most bytes first in each. */
    GArray *rows;
    guint significant; /* how many are growing */
    guint bounded;
    GArray *findings; /* struct leak_finding, most bytes first */
    struct heap_totals before;
    struct heap_totals after;
    struct heap_totals in_flight; /* new, but held only by running code or gone a moment later */
    uint64_t on_stacks;           /* those of them that were not seen to go */

    /* From dumps only: the class whose instances that no root reaches grew much, or NULL. */
    const char *unrooted_class;
    struct heap_totals unrooted;

    /* From a live process only; `pid` is 0 otherwise. */
    int pid;
    GArray *pids; /* int: that one and the workers that were examined, whose figures are added up */
    const char *command;
    const char *ruby_version;
    bool lacks_snapshot; /* none fitted in some process, whose rows have no holder */
    uint64_t duration;   /* nanoseconds between the snapshots */
    uint64_t pause;      /* the longest */
    uint64_t rss_before;
    uint64_t rss_after;
    uint64_t outside_bytes; /* growth that the Ruby heap does not explain, or 0 if it is slight */
    uint64_t limit_bytes;   /* of its control group, or 0 */
    uint64_t seconds_to_limit; /* at the present rates, or 0 */

    GStringChunk *texts; /* owns the names */
    GPtrArray *merged; /* struct leaks *: those that were merged in, which own their rows' names */
};

enum leak_standing {
    LEAK_GROWING,
    LEAK_BOUNDED,
    LEAK_SLIGHT,
};

static inline struct leak *leak_at(const struct leaks *leaks, guint row)
{
    return &g_array_index(leaks->rows, struct leak, row);
}

static inline struct leak_finding *finding_at(const struct leaks *leaks, guint index)
{
    return &g_array_index(leaks->findings, struct leak_finding, index);
}

/* The place that the application's author can change: its own line, or else the store's. */
static inline const struct leak_frame *store_main_place(const struct leak_store *store)
{
    return store->app_place.file ? &store->app_place : &store->place;
}

/* The bytes of Ruby's heap that the row has gained, with those that it shares with other rows. */
static inline int64_t leak_heap_bytes(const struct leak *leak)
{
    return leak->bytes + (int64_t)leak->shared_bytes;
}

/* The same, with the native memory that its objects keep. */
static inline int64_t leak_all_bytes(const struct leak *leak)
{
    return leak_heap_bytes(leak) + (int64_t)leak->native_bytes;
}

/* Whether only running code holds it, and it was not seen to grow as a leak does. */
static inline bool leak_is_work_in_progress(const struct leak *leak)
{
    return leak->on_stack && (!leak->significant || leak->trend != TREND_RISING);
}

enum leak_standing leak_standing(const struct leak *leak);
/* Whether it has gained enough to count, in a heap that was of this size. */
bool leak_is_significant(const struct leak *leak, struct heap_totals heap);
void leak_sort_sites(struct leak *leak);
const char *leak_trend_name(enum leak_trend trend);
/*
 * Orders and counts the rows and the findings. Rows that gained nothing go, and what only running
 * code holds becomes `in_flight`.
 */
void leaks_rank(struct leaks *leaks);

struct leaks *leaks_create(void);
/* Gives the row its empty lists. */
void leaks_add_row(struct leaks *leaks, struct leak leak);
void leaks_destroy(struct leaks *leaks);
DEFINE_SCOPED(leaks)
