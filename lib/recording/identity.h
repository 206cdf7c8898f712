/* Ties a profile to its process. A pid alone cannot, since pids are reused and differ by host. */
#pragma once

#include "process/process.h"
#include "profile/profile.h"

/* The kernel's boot id, or "". The caller frees it. */
char *identity_of_boot(void);
/* The `identity` of a profile of the process that has, in this boot, this pid and start time. */
uint64_t identity_of(pid_t pid, uint64_t started);
/* The process that was recorded, or NULL if it is gone or cannot be opened. No other is opened. */
struct process *identity_open(const struct process_profile *profile);
