/* The GC's table of finalizers, for the Rubies that leave it out when they list their roots. */
#pragma once

#include "process/process.h"

/*
 * The address of that st_table in a process that is not running. 0 if it is empty, cannot be found,
 * or is listed by this Ruby anyway.
 */
uint64_t finalizers_find_unlisted(const struct process *process, int series, uint64_t object_space);
