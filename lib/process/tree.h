/* Lists of processes and threads. Each is an array of pid_t, empty if it cannot be read. */
#pragma once

#include "process/process.h"

GArray *processes_all(void);
GArray *process_threads(int proc_fd);
bool process_has_thread(int proc_fd, pid_t thread);
/* Where a thread that is blocked in the kernel was. False if it is running. */
bool thread_waiting_at(const struct process *process, pid_t thread, uint64_t *sp, uint64_t *pc);
GArray *process_children(const struct process *process);
/* The children that are copies of it: they have not started another program. */
GArray *process_forked_children(const struct process *process);
/* Whether that child is one of those. */
bool process_has_fork(const struct process *process, pid_t child);
/* The snapshot copy that has this id in its own pid namespace, or 0. */
pid_t process_copy_known_as(const struct process *process, pid_t inner);
