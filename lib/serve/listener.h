/* The listening socket. */
#pragma once

#include "base/error.h"

/* `address` is as for server_create(). No name is looked up. The caller frees `*url`. */
MUST_CHECK struct error *listener_open(const char *address, int *fd, char **url);
