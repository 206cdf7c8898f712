/* Finds the Ruby objects that own the native memory of each line. What is left is C's own. */
#pragma once

#include "leaks/native_lines.h"
#include "leaks/store_log.h"
#include "snapshot/snapshot.h"

struct garbage_place {
    const char *file; /* `leaks` owns it; NULL if no garbage has a known line */
    int32_t line;
    uint64_t bytes;
    const struct native_line *native; /* if most of that is not in their buffers; else NULL */
};

/*
 * Sets each line's `unowned` and `garbage`, and each row's `native_bytes`. `heap_growth` is what
 * Ruby's pages and the buffers of its objects, alive or dead, have grown by. Returns the line whose
 * dead objects own most.
 */
struct garbage_place native_find_owners(struct native_lines *lines, const struct store_log *stores,
                                        const struct snapshot *snapshot, uint64_t heap_growth,
                                        struct leaks *leaks);
