/* The GC's table of finalizers, for the Rubies that leave it out when they list their roots. */
#pragma once

#include "process/process.h"

/* The address of that st_table in a process that is not running. 0 if it is empty or not found. */
uint64_t finalizers_find_table(const struct process *process, uint64_t object_space);
