/* Tells Ruby's C code from the Rust code of YJIT and ZJIT, also in a stripped build. */
#pragma once

#include "base/memory_range.h"
#include "ruby/vm.h"

/* The addresses around Ruby's allocator that have no JIT compiler. Without one, all addresses. */
struct memory_range ruby_code_without_jit(const struct ruby_vm *vm);
