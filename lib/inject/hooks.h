/* Chooses how to hook each function, and builds the stubs and patches for it. */
#pragma once

#include "ruby/allocators.h"

struct hook {
    struct hook_target target;
    bool at_entry;
    struct prologue prologue;
    GArray *call_sites; /* uint64_t: operands of the direct calls and jumps to it, in the image */
    GArray *got_slots;  /* uint64_t: in the process */
};

/* Gives struct hook. Only reads. If it sets `no_allocator`, none of them counts objects. */
MUST_CHECK struct error *hooks_choose(const struct ruby_vm *vm, GArray **hooks,
                                      struct error **no_allocator);
/* Appends one more to those. */
MUST_CHECK struct error *hooks_add(const struct ruby_vm *vm, const struct hook_target *target,
                                   GArray *hooks);
/* The same for the hooks on stores. */
GArray *hooks_choose_stores(const struct ruby_vm *vm);

/* The bytes that an entry hook overwrites beyond its first instruction, and their copy. */
struct moved_code {
    uint64_t start;
    uint64_t end;
    uint64_t copy;
};

struct hook_code {
    GByteArray *stubs;
    GArray *patches; /* struct patch; a GOT slot's original is left for the caller to read */
    GArray *moved;   /* struct moved_code */
};

/* Where stubs go, and what they lead to. */
struct stub_site {
    uint64_t area;
    uint64_t start;
    uint64_t end;
    uint64_t gate;
    struct agent_entries entries;
    struct sampling_site sampling;
    bool is_sparse; /* the stubs are the same either way, but the patches lead to other ones */
};

MUST_CHECK struct error *hook_code_build(const struct ruby_vm *vm, const GArray *hooks,
                                         const struct stub_site *site, struct hook_code **code);
void hook_code_destroy(struct hook_code *code);
DEFINE_SCOPED(hook_code)
