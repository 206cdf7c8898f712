/*
 * The log of modules. The host writes those that were there at attach. A record stays after its
 * module is gone, since frames refer to it.
 */
#pragma once

#include "agent/native/native.h"
#include "freestanding/elf/native_module.h"
#include "freestanding/unwind/eh_frame.h"

/* For a module that cannot be unloaded meanwhile. Gives its index, or 0 if there is no room. */
uint32_t native_module_note(struct module_place place, const char *path);
/* False, and it is logged as unloaded, unless that very module is still there. */
bool native_module_check(uint32_t index);
/* The checked module of code that this thread is in, or 0. */
uint32_t native_module_find(uint64_t address, struct unwind_tables *tables);

static inline struct native_module *native_module_at(uint32_t index)
{
    return (struct native_module *)NATIVE.modules.start + (index & (NATIVE.modules.capacity - 1));
}
