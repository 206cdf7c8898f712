/* Reads the heap of a copy that is at a safe point. For YARV, the walker runs in the copy. */
#pragma once

#include "heap/graph.h"
#include "ruby/description.h"
#include "snapshot/safe_point.h"
#include "snapshot/snapshot.h"

struct walk_request {
    const struct ruby_vm *vm;
    const struct vm_description *description;
    const struct live *live; /* NULL if the process is not attached */
    const struct snapshot_options *options;
};

/* One for each enum vm_backend. */
struct snapshot_backend {
    /* Fails, before any copy is made, if this Ruby lacks what `walk` needs. It may be NULL. */
    struct error *(*check_supported)(const struct ruby_vm *vm);
    /* Fills in `heap`, with rows for sites, and what else it finds. May give ERROR_AGAIN. */
    struct error *(*walk)(struct copy *copy, const struct safe_point *point,
                          const struct walk_request *request, struct snapshot *snapshot);
};

extern const struct snapshot_backend yarv_snapshot_backend;
extern const struct snapshot_backend ruby18_snapshot_backend;
