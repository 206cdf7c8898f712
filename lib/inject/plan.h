/* All the analysis for an attach. It only reads, and is done before the target is stopped. */
#pragma once

#include "inject/area.h"
#include "inject/hooks.h"
#include "inject/import_hooks.h"
#include "ruby/buffers.h"
#include "ruby/description.h"

struct plan {
    struct process *process; /* not owned */
    GArray *maps;
    GArray *areas;
    struct ruby_vm *vm;
    struct vm_findings findings;
    struct buffer_findings buffers;
    GArray *hooks;
    GArray *old_import_hooks; /* struct patch: left by an earlier attach, or inherited */
    GPtrArray *limits;        /* a sentence for each thing that a recording would lack */
    bool may_lack_allocators; /* the caller's choice: a recording that counts no objects will do */
};

/* Goes as far as finding the VM. */
MUST_CHECK struct error *plan_create(struct process *process, struct plan **plan);
/* Does the rest. On failure, what was found so far stays in the plan. */
MUST_CHECK struct error *plan_complete(struct plan *plan);
/* Fills in `limits` of a complete plan. */
void plan_note_limits(struct plan *plan);
void plan_destroy(struct plan *plan);
DEFINE_SCOPED(plan)

/* Whatever can be known, without stopping the process, to prevent an attach. */
MUST_CHECK struct error *plan_check_obstacles(const struct plan *plan, uint64_t max_memory);
MUST_CHECK struct error *areas_check_idle(const struct process *process, const GArray *areas);
