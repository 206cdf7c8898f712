/*
 * Points the GOT slots that the tracers need at the agent's import stubs, and back. These patches
 * are not in the undo log, since the agent adds to them: a slot itself says which binding undoes
 * it.
 */
#pragma once

#include "freestanding/elf/imports.h"
#include "inject/area.h"
#include "ruby/vm.h"

struct import_plan {
    GArray *slots;      /* struct import_slot */
    GArray *call_sites; /* struct call_site, for libraries that are linked into extensions */
    uint32_t hooked;    /* as in struct trace_readings */
    uint32_t missed;
    uint32_t blind_spots;
};

/* Gives struct patch: each slot or call that leads to an import stub, whoever put it there. */
GArray *import_hooks_find(struct process *process, const GArray *modules, const GArray *areas);
/* Undoes those that are still there. All threads must be held. */
MUST_CHECK struct error *import_hooks_restore(const struct process *process, const GArray *hooks);

/* Finds what to hook for the tracers that are on. Also finds what the agent calls in libc. */
struct import_plan import_hooks_plan(const struct ruby_vm *vm, struct tracing *tracing);
/* All threads must be held. A slot whose module has gone since is passed over. */
MUST_CHECK struct error *import_hooks_apply(const struct process *process, uint64_t area,
                                            struct import_plan *plan);
