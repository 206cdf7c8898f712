/* Puts the walker into a copy that is at a safe point, and runs it. */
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

/* Fails unless this Ruby has the functions that the walker cannot do without. */
MUST_CHECK struct error *walk_check_supported(const struct ruby_vm *vm);
/* Fills in `heap`, with rows for sites, and what else the walker finds. May give ERROR_AGAIN. */
MUST_CHECK struct error *walk_copy(struct copy *copy, const struct safe_point *point,
                                   const struct walk_request *request, struct snapshot *snapshot);
