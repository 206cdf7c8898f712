/* What grew between two heaps, and who holds it. It outlives the heaps. Names are any bytes. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/scope.h"

struct leak_site {
    const char *file; /* NULL if these objects' allocation was not recorded */
    int32_t line;
    const char *class_name;
    uint64_t retained;
    uint64_t bytes;
};

struct leak {
    const char *holder;
    const char *class_name;
    uint64_t address; /* of the holder, or of the first of several */
    uint64_t holders; /* that have this name */
    int64_t entries_added;
    uint64_t objects; /* new ones that only this holder keeps alive */
    int64_t bytes;    /* theirs, and the holder's own growth */
    /* New objects that other holders keep too. With three or more holders it is a lower bound. */
    uint64_t shared_objects;
    uint64_t shared_bytes;
    GPtrArray *shared_with; /* const char *: a few of those holders */
    GArray *sites;          /* struct leak_site of all its objects, most objects first */
    bool significant;       /* it makes the verdict "growing" */
    bool is_internal;       /* the VM keeps these objects for its own purposes */
    bool is_string;         /* so its entries are bytes */
};

struct heap_totals {
    uint64_t objects;
    uint64_t bytes;
};

struct leaks {
    GArray *rows; /* struct leak: the significant ones and then the others, most bytes first */
    guint significant;
    struct heap_totals before;
    struct heap_totals after;
    struct heap_totals in_flight; /* new, but held only by running code or gone a moment later */
    uint64_t on_stacks;           /* those of them that were not seen to go */

    /* From dumps only: the class whose instances that no root reaches grew much, or NULL. */
    const char *unrooted_class;
    struct heap_totals unrooted;

    /* From a live process only; `pid` is 0 otherwise. */
    int pid;
    const char *command;
    const char *ruby_version;
    uint64_t duration; /* nanoseconds between the snapshots */
    uint64_t pause;    /* the longest */
    uint64_t rss_before;
    uint64_t rss_after;
    uint64_t outside_bytes; /* growth that the Ruby heap does not explain, or 0 if it is slight */

    GStringChunk *texts; /* owns all the names */
};

void leaks_destroy(struct leaks *leaks);
DEFINE_SCOPED(leaks)
