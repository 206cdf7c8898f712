#pragma once

#include "process/process.h"

/* Whether address space that is reserved in the process, and never touched, costs it nothing. */
bool headroom_reserving_is_free(const struct process *process);
/* How many more files the process can open under `*limit`. It takes PID_SELF too. */
uint64_t headroom_free_descriptors(pid_t pid, uint64_t *limit);
/* Fails unless the process can spare a descriptor and a little memory, and reserve `bytes` more. */
MUST_CHECK struct error *headroom_check(const struct process *process, uint64_t bytes);
