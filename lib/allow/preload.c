/*
 * The library that `memprof allow` puts in LD_PRELOAD. Yama forgets a process's consent in a forked
 * child, so this renews it there. It exports nothing and replaces no function.
 */
#include <stddef.h>

#include "agent/core/yama.h"

#define IF_LIBC_HAS_IT __attribute__((weak, visibility("default")))

typedef void handler_fn(void);
/* glibc has the first, and links the second into each program. musl has only the second. */
IF_LIBC_HAS_IT int register_atfork(handler_fn *prepare, handler_fn *parent, handler_fn *child,
                                   void *module) __asm__("__register_atfork");
IF_LIBC_HAS_IT int pthread_atfork(handler_fn *prepare, handler_fn *parent, handler_fn *child);

__attribute__((constructor)) static void allow_now_and_after_fork(void)
{
    yama_allow_own_user();
    if (register_atfork)
        register_atfork(NULL, NULL, yama_allow_own_user, NULL);
    else if (pthread_atfork)
        pthread_atfork(NULL, NULL, yama_allow_own_user);
}
