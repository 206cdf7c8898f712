/* Finds the stacks of threads and Fibers without stopping any thread. */
#pragma once

#include "maps/regions.h"

void stacks_claim_threads(const struct process *process, const GArray *maps, struct claims *claims);
/* What has the shape of a stack and no claim yet: a Fiber's, or one kept for a later thread. */
void stacks_claim_spare(const GArray *maps, struct claims *claims);
/* Where a thread that is blocked in the kernel was. False if it is running. */
bool thread_waiting_at(const struct process *process, pid_t thread, uint64_t *sp, uint64_t *pc);
/* An address within glibc's descriptor of a thread, or 0. */
uint64_t thread_descriptor(pid_t thread);
