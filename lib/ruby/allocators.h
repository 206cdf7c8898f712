/*
 * Finds the functions to hook. Since 2.3 the allocator is inlined into a dozen of them, some
 * without a symbol. Each falls back on a slow path, and the slow paths can be found by an error
 * message that only they refer to.
 */
#pragma once

#include "abi/hooks.h"
#include "ruby/vm.h"

#define MAX_INNER_CALLS 8

struct hook_target {
    uint64_t function; /* in the image; 0 for an import */
    enum hook_kind purpose;
    const char *got_symbol; /* set if all calls from other modules, or to one, go through the GOT */
    uint64_t imported;      /* in the process: another module's function, hooked for the VM alone */
    /* Operands of the calls by which other allocators get their objects. They go round the hook. */
    uint64_t inner_calls[MAX_INNER_CALLS];
    uint32_t inner_call_count;
};

/* Appends struct elf_function for each that refers to this C string. */
MUST_CHECK struct error *functions_with_text(const struct elf_image *image, const char *text,
                                             GArray *functions);
/* Does nothing if `function` is 0. */
void hook_targets_add(GArray *targets, uint64_t function, enum hook_kind purpose);
/* The functions through which stores into objects pass, as struct hook_target. There may be none.
 */
GArray *ruby_find_store_targets(const struct ruby_vm *vm);
/* Gives struct hook_target. No allocation passes through more than one. */
MUST_CHECK struct error *ruby_find_hook_targets(const struct ruby_vm *vm, GArray **targets);
/*
 * Whether this is a VM of no known version whose every object comes from a call to rb_newobj(), as
 * in tests/targets/newobj. Ruby 1.8 is known by its version, and is hooked otherwise.
 */
bool ruby_allocates_through_newobj(const struct ruby_vm *vm);
