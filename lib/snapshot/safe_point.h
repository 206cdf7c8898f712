/*
 * A copy is made at any instruction, but its heap can be walked only where a GC could start. So
 * each thread that was running goes on in the copy, until it comes to an allocator or has to wait.
 */
#pragma once

#include "snapshot/copy.h"

struct safe_point_request {
    const GArray *allocators;   /* uint64_t: their addresses */
    uint64_t during_gc;         /* the address of rb_during_gc() */
    uint64_t compacting;        /* of a function that only a compaction calls, or 0 */
    uint64_t max_written_bytes; /* after which a thread that only computes is left where it is */
    bool may_finish_gc;
};

struct safe_point {
    struct registers walking; /* of the thread that holds the GVL, or else of the main one */
    struct registers main;
    bool walks_on_main;
};

/* ERROR_AGAIN if a copy of another moment may do better. */
MUST_CHECK struct error *safe_point_reach(struct copy *copy,
                                          const struct safe_point_request *request,
                                          struct safe_point *point);
