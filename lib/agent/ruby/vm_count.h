/* Compares the number of allocations that the hooks saw with the VM's own count. */
#pragma once

#include "agent/core/agent.h"

/* Makes the first call to rb_gc_stat(), which allocates. Only for a postponed job. */
void vm_count_prepare(void);
/* Safe in a hook: it asks for the job until that has run. */
void vm_count_check(void);
