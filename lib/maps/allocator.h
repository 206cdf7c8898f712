/* Which malloc a process uses, and reading it if memprof can. */
#pragma once

#include "maps/malloc_usage.h"

/*
 * Reads the arenas of search->allocator, and sets usage->allocator if that worked. It adds a
 * warning (char *) that names an allocator which it cannot read, or whose figures need care.
 */
void allocator_read(const struct malloc_search *search, GPtrArray *warnings);
