/*
 * The steps by which a child that parses untrusted input gives up all that it does not need. None
 * can be undone. After a step that returns false, the child must not read untrusted input.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* ASan reserves terabytes of address space, and dies when a limit refuses a mapping. */
#if defined(__SANITIZE_ADDRESS__)
#define CONFINE_LIMITS_MEMORY 0
#elif defined(__has_feature)
#define CONFINE_LIMITS_MEMORY !__has_feature(address_sanitizer)
#else
#define CONFINE_LIMITS_MEMORY 1
#endif

/* Limits the address space to what is in use and this much more. */
void confine_memory(uint64_t more_bytes);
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
/* The same, but it may accept connections and use its open sockets. It can open or connect none. */
bool confine_to_serving(void);
