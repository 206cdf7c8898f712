/*
 * Finds the functions to hook. Since 2.3 the allocator is inlined into a dozen of them, some
 * without a symbol. Each falls back on a slow path, and the slow paths hold a message that gives
 * them away.
 */
#pragma once

#include "ruby/vm.h"

enum hook_purpose {
    HOOK_RETURNS_OBJECT,
    HOOK_STORES_OBJECT, /* through its first argument */
    HOOK_OBJECTS_MOVED,
    HOOK_VM_EXITING,
};

struct hook_target {
    uint64_t function; /* in the image */
    enum hook_purpose purpose;
    const char *got_symbol; /* set if all other modules call it through GOT slots of this name */
};

/* Gives struct hook_target. No allocation passes through more than one. */
MUST_CHECK struct error *ruby_find_hook_targets(const struct ruby_vm *vm, GArray **targets);
/* Whether every object comes from a literal call to rb_newobj(). */
bool ruby_allocates_through_newobj(const struct ruby_vm *vm);
