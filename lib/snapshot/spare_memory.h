/* Whether a process has the room for a snapshot. */
#pragma once

#include "process/room.h"

/* What a copy shares with it at first: its anonymous memory, in RAM or swapped. */
uint64_t process_private_bytes(const struct process *process);
/* Fails unless there are the memory and the tasks for a copy to live for a few seconds. */
MUST_CHECK struct error *spare_memory_check(const struct process *process);
/* Fails once the room has all but run out. */
MUST_CHECK struct error *spare_memory_recheck(pid_t pid, const struct room *room,
                                              uint64_t private_bytes);
/* How long a copy can be left unwatched before the process could have used up the room. */
uint64_t spare_memory_lease(const struct room *room, uint64_t private_bytes);
