/* Prepares --native: what the agent has to know, and the modules that are there already. */
#pragma once

#include "abi/agent.h"
#include "ruby/vm.h"

/* Fills in all but the interval. Gives struct native_module, for the log from its entry 1 on. */
GArray *native_setup_plan(const struct ruby_vm *vm, struct native_setup *setup);
/* Starts the header and the log, in shared tables that the agent is not using yet. */
MUST_CHECK struct error *native_tables_start(int shared_fd, uint64_t max_memory,
                                             const struct ruby_vm *vm,
                                             const struct native_setup *setup,
                                             const GArray *modules);
