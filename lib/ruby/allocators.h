/*
 * Finds the functions to hook. Since 2.3 the allocator is inlined into a dozen of them, some
 * without a symbol. Each falls back on a slow path, and the slow paths can be found by an error
 * message that only they refer to.
 */
#pragma once

#include "abi/hooks.h"
#include "ruby/vm.h"

#define MAX_INNER_CALLS 8
#define MAX_INLINED_COPIES 96

/* Copies of the allocator whose functions cannot be hooked. They are made to take the slow path. */
struct inlined_copies {
    uint64_t calls[MAX_INLINED_COPIES]; /* the operands of their calls to it */
    struct slow_branch branches[MAX_INLINED_COPIES];
    uint32_t call_count;
    uint32_t branch_count;
    uint32_t missed; /* how many copies will still make objects unseen */
};

struct hook_target {
    uint64_t function; /* in the image; 0 for an import */
    enum hook_kind purpose;
    const char *got_symbol; /* set if all calls from other modules, or to one, go through the GOT */
    uint64_t imported;      /* in the process: another module's function, hooked for the VM alone */
    /* Operands of the calls by which other allocators get their objects. They go round the hook. */
    uint64_t inner_calls[MAX_INNER_CALLS];
    uint32_t inner_call_count;
    struct inlined_copies copies; /* if there are any, `function` is a slow path, hooked for them */
};

static inline bool hook_counts_objects(const struct hook_target *target)
{
    return target->purpose == HOOK_RETURNS_OBJECT || target->purpose == HOOK_STORES_OBJECT;
}

static inline bool hook_is_for_copies(const struct hook_target *target)
{
    return target->copies.call_count || target->copies.missed;
}

/* These two take an array of struct elf_function. */
bool has_function(const GArray *functions, uint64_t start);
/* A part that never returns is a function's .cold section, so this adds those that jump to it. */
MUST_CHECK struct error *add_whole_function(const struct elf_image *image, struct elf_function part,
                                            GArray *functions);
/* Appends struct elf_function for each that refers to this C string. */
MUST_CHECK struct error *functions_with_text(const struct elf_image *image, const char *text,
                                             GArray *functions);
/* Does nothing if `function` is 0. */
void hook_targets_add(GArray *targets, uint64_t function, enum hook_kind purpose);
/* Gives struct hook_target for the functions that store into objects. There may be none. */
GArray *ruby_find_store_targets(const struct ruby_vm *vm);
/*
 * Gives struct hook_target. No allocation passes through more than one. If no allocator is found,
 * it gives the other targets, and the reason in `no_allocator`.
 */
MUST_CHECK struct error *ruby_find_hook_targets(const struct ruby_vm *vm, GArray **targets,
                                                struct error **no_allocator);
/*
 * Appends the addresses in the process at which a thread is about to allocate. Sets `compacting` to
 * the one that shows a compaction, if that has a function of its own.
 */
MUST_CHECK struct error *ruby_find_safe_points(const struct ruby_vm *vm, GArray *allocators,
                                               uint64_t *compacting);
/*
 * Whether this is a VM of no known version whose every object comes from a call to rb_newobj(), as
 * in tests/targets/newobj. Ruby 1.8 is known by its version, and is hooked otherwise.
 */
bool ruby_allocates_through_newobj(const struct ruby_vm *vm);
