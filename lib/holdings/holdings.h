/* Why a process is as large as it is, from one snapshot or dump: all that `memprof heap` shows. */
#pragma once

#include "holdings/memory_parts.h"
#include "holdings/untouched.h"
#include "holdings/waste.h"
#include "holdings/wrappers.h"
#include "snapshot/snapshot.h"

struct holdings {
    struct heap *heap;
    struct holder_tree *tree;
    GArray *waste;               /* struct waste */
    GArray *wrappers;            /* struct wrappers */
    struct heap_totals unrooted; /* the objects of a dump that no root reaches */

    /* The rest is only for a live process. */
    pid_t pid;
    char *command;
    char *ruby_version;
    bool has_memory;
    struct memory_parts memory;
    bool garbage_is_old; /* most of it needs a major GC */
    bool gc_disabled;
};

/* `max_children` is for each row of the tree. Both add sentences (char *) to `warnings`. */
MUST_CHECK struct error *holdings_of_process(struct process *process,
                                             struct snapshot_options options, size_t max_children,
                                             GPtrArray *warnings, struct holdings **holdings);
/* Takes the heap, which should have been read with digests. */
struct holdings *holdings_of_dump(struct heap *heap, size_t max_children, GPtrArray *warnings);
void holdings_destroy(struct holdings *holdings);
DEFINE_SCOPED(holdings)
