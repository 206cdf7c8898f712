/*
 * The steps by which the child of isolate_run() gives up all that a parser does not need. None can
 * be undone. After a step that returns false, the child must not read untrusted input.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Closes every descriptor but these, the standard three included. */
void confine_descriptors(const int *files, size_t count, int result_fd);
/*
 * Drops all capabilities, and forbids tracing and core dumps. Root becomes the user `nobody`,
 * unless it may not change its user or its user namespace has no such id.
 */
bool confine_privileges(void);
/*
 * Sets no_new_privs and loads a seccomp filter. What remains is private memory, reading the open
 * descriptors, and writing to `result_fd`. Any other call fails with EPERM.
 */
bool confine_system_calls(int result_fd);
