/* Finds the state of Ruby 1.8.7 and Ruby Enterprise Edition. */
#pragma once

#include "ruby/description.h"
#include "ruby/heap_pages.h"

MUST_CHECK struct error *ruby18_describe(const struct ruby_vm *vm, struct vm_findings *findings);
/* Only the addresses of variables. */
struct ruby18_description ruby18_variables(const struct ruby_vm *vm);
/*
 * The address in the process, or 0. Without a symbol, it is the last variable of that size which
 * the function `user` refers to.
 */
uint64_t ruby18_static_variable(const struct ruby_vm *vm, const char *name, uint8_t size,
                                const char *user);

/* heap_pages_visit() for a heap of blocks. A large block comes in pieces. */
bool ruby18_blocks_visit(const struct process *process, const struct heap_layout *layout,
                         heap_page_fn *visit, void *context);
