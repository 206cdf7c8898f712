/*
 * Names an object's class from outside, with no agent. Where a class keeps its name differs between
 * versions, so the way there is learned from a class whose name is known.
 */
#pragma once

#include "ruby/vm.h"

/* `object` is a live slot. NULL if no name was found for its class. The caller frees it. */
char *ruby_class_name_of(const struct ruby_vm *vm, uint64_t object);
