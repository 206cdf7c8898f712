#pragma once

#include "ruby/vm.h"

/* Finds vm_exec(), through which C code runs Ruby code, with or without its symbol. */
bool ruby_find_vm_loop(const struct ruby_vm *vm, struct elf_function *loop);
