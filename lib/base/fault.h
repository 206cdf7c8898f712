/*
 * Switches that force a failure, for the fault suite. MEMPROF_FAULT holds their names, separated by
 * commas; docs/contributing/faults.md lists them.
 */
#pragma once

#include <stdbool.h>

bool fault_is_set(const char *name);
/* Raises SIGSTOP if that switch is set. */
void fault_freeze(const char *name);
/*
 * Marks a step that changes the target. At the Nth, "kill-at-N" raises SIGKILL, "stop-at-N" SIGTSTP
 * and "freeze-at-N" SIGSTOP.
 */
void fault_step(void);
