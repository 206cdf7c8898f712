/* Reads the heap of a live process from a short-lived copy. The process itself runs no GC. */
#pragma once

#include "heap/graph.h"
#include "recording/live.h"
#include "snapshot/garbage.h"

struct snapshot_options {
    bool details;       /* all that a dump shows of each object */
    bool strings;       /* the contents of strings, and every key */
    bool without_names; /* only objects, sizes and references */
    bool digests;       /* of strings, to find those that are equal */
    bool weighs_garbage;
    bool ignore_seccomp;
    bool may_pause; /* the process may be stopped for the walk, if memory runs short */
    void (*paused)(pid_t pid, uint64_t duration); /* called after each such stop; or NULL */
    void (*progress)(const char *what, uint64_t done, uint64_t total); /* or NULL */
};

struct snapshot {
    struct heap *heap;
    char ruby_version[20];
    uint64_t taken_since_boot;
    uint64_t pause;  /* the longest for which the process was stopped */
    uint32_t sample; /* one new object in this many has a site; 0 if the process is not attached */
    uint64_t private_bytes; /* of the process, less memprof's own */
    uint64_t rss_bytes;     /* likewise */
    uint64_t heap_page_bytes;
    uint32_t smallest_slot;
    uint64_t compactions;
    uint64_t gc_count;
    bool gc_disabled;
    struct garbage garbage; /* only with `weighs_garbage` */
    uint32_t move_sequence; /* the recording's, or UINT32_MAX - 1 if it changed meanwhile */
    bool sites_lost;        /* it was compacting at every try */
    uint64_t unwalked;      /* objects whose size or references could not be had */
    uint64_t unnamed;       /* objects that may lack some names */
    uint64_t missed;        /* objects that a full GC would keep, and that the walk did not reach */
    uint64_t unchecked;     /* objects that may be such, but there was no room for a GC to tell */
    uint64_t unattributed;  /* objects that have no site since the recording's tables were full */
    uint64_t unseen;        /* allocations that Ruby counted and that passed no hook */
};

/* The process must not be locked. ERROR_NO_ROOM if the snapshot did not fit in memory. */
MUST_CHECK struct error *snapshot_take(struct process *process,
                                       const struct snapshot_options *options,
                                       struct snapshot **snapshot);
void snapshot_destroy(struct snapshot *snapshot);
DEFINE_SCOPED(snapshot)

/* Adds a sentence (char *) for each way in which it is incomplete. */
void snapshot_add_warnings(const struct snapshot *snapshot, GPtrArray *warnings);

/* Gives `live` a census of the objects that a full GC would keep, with their bytes. */
MUST_CHECK struct error *snapshot_count_reachable(struct live *live,
                                                  const struct snapshot_options *options,
                                                  GPtrArray *warnings);
