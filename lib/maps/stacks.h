/* Finds the stacks of threads and Fibers without stopping any thread. */
#pragma once

#include "maps/regions.h"

void stacks_claim_threads(const struct process *process, const GArray *maps, struct claims *claims);
/* What has the shape of a stack and no claim yet: a Fiber's, or one kept for a later thread. */
void stacks_claim_spare(const GArray *maps, struct claims *claims);
/* An address within glibc's descriptor of a thread, or 0. */
uint64_t thread_descriptor(pid_t thread);
