/* Hooks the client libraries that are linked into extensions which are loaded after attach. */
#pragma once

#include <stdint.h>

/* For dlsym(handle, name), before it is made. */
void extensions_on_lookup(uint64_t handle, const char *name);
/* Notes those that were loaded during the attach, which it is too late to patch. Needs the GVL. */
void extensions_catch_up(void);
