#pragma once

#include <string.h>
#include <sys/user.h>

#include "arch.h"

_Static_assert(sizeof(struct user_regs_struct) == sizeof(struct registers), "same words");

/* Results that the kernel turns into a restart or EINTR on the way back to user code. */
enum {
    RESTART_SYS = -512,
    RESTART_NO_INTERRUPT = -513,
    RESTART_NO_HANDLER = -514,
    RESTART_BLOCK = -516,
};

static inline struct user_regs_struct registers_named(const struct registers *registers)
{
    struct user_regs_struct named;
    memcpy(&named, registers, sizeof(named));
    return named;
}
