/*
 * Scope guards. After DEFINE_SCOPED(thing), `SCOPED(thing) x = ...` declares a `struct thing *`
 * that is passed to thing_destroy() when it leaves scope. g_steal_pointer() hands it on.
 */
#pragma once

#include <unistd.h>

#include "base/error.h"

#define DEFINE_SCOPED(type)                                                                        \
    static inline void type##_leave_scope(struct type **pointer)                                   \
    {                                                                                              \
        if (*pointer)                                                                              \
            type##_destroy(*pointer);                                                              \
    }
#define SCOPED(type) __attribute__((cleanup(type##_leave_scope))) struct type *

DEFINE_SCOPED(error)

static inline void fd_close(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

static inline int fd_steal(int *fd)
{
    int stolen = *fd;
    *fd = -1;
    return stolen;
}

#define SCOPED_FD __attribute__((cleanup(fd_close))) int
