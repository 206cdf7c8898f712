/* Blocks signals, such as Ctrl-C and Ctrl-Z, while something must not be left half done. */
#pragma once

#include <signal.h>

/* The timer of process/room_guard.h. It is never blocked, and by default it is ignored. */
#define SIGNAL_ROOM_GUARD SIGURG

static inline sigset_t signals_only(int signal)
{
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, signal);
    return only;
}

/* Returns the mask that this thread had. */
static inline sigset_t signals_block_all(void)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    sigdelset(&all, SIGNAL_ROOM_GUARD);
    sigprocmask(SIG_BLOCK, &all, &before);
    return before;
}

static inline void signals_restore(const sigset_t *before)
{
    sigprocmask(SIG_SETMASK, before, NULL);
}
