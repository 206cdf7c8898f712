/*
 * Chooses how to see the objects of each function that calls a slow path. An entry, which returns
 * the one object that it makes, is hooked as a whole. Link-time optimisation also copies the
 * allocator into functions that do much else. Such a copy's branch to the slow path is made
 * unconditional ("forced"), and its call there is hooked.
 */
#pragma once

#include "ruby/vm.h"

/* Appends struct hook_target. `slow_paths` has struct elf_function. */
MUST_CHECK struct error *allocator_copies_add_targets(const struct ruby_vm *vm,
                                                      const GArray *slow_paths, GArray *targets);
