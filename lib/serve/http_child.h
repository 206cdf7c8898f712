/*
 * The only process that reads from the network. It is a new program, so it has none of the server's
 * memory, and it gives up root, its capabilities and most system calls before it accepts anything.
 */
#pragma once

#include <sys/types.h>

#include "base/error.h"

/* For the server. `*channel` reaches its end of file when the child dies. */
MUST_CHECK struct error *http_child_start(int listener, pid_t *pid, int *channel);
/* Closes `*channel`, ends the child, and says how it had ended, as in "crashed (Aborted)". */
char *http_child_end(pid_t pid, int *channel);

/* The child's main function. It returns only if no server started this process. */
MUST_CHECK struct error *http_child_run(void);
