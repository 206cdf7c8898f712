#pragma once

#include "agent_arch.h"

/*
 * Lets every process of the same user trace this one where Yama's ptrace_scope is 1, as they all
 * can where it is 0. That lasts through exec, but a forked child does not inherit it. Without Yama
 * the call fails, and does no harm.
 */
static inline void yama_allow_own_user(void)
{
    enum {
        SET_PTRACER = 0x59616d61, /* PR_SET_PTRACER in linux/prctl.h */
        PTRACER_ANY = -1
    };
    arch_system_call(__NR_prctl, SET_PTRACER, (uint64_t)PTRACER_ANY, 0);
}
