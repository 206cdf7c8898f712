/* Decides what becomes of a system call that code in a copy makes. */
#pragma once

#include "arch.h"

enum sandbox_ruling {
    SANDBOX_MAKE,
    SANDBOX_FAKE, /* it seems to succeed */
    SANDBOX_STOP,
};

/* `shared` holds struct mapping: the memory that the original can see. */
enum sandbox_ruling sandbox_rule(const struct remote_call *call, const GArray *shared);
bool sandbox_is_shared(const GArray *shared, uint64_t address, uint64_t size);
