/*
 * SQLite has a table of all its functions, `sqlite3_api_routines`, which it passes to loadable
 * extensions. Its order never changes, so it names them where the symbols were stripped, as they
 * are from the precompiled sqlite3 gem.
 */
#pragma once

#include "freestanding/elf/dynamic_section.h"

struct sqlite_api {
    uint64_t table; /* 0 if there is none */
    uint64_t first_function;
    uint32_t version;
};

struct sqlite_api sqlite_api_find(const struct memory_reader *memory,
                                  const struct linked_module *module, struct memory_range code);
/* 0 if it lacks that function, or memprof does not know its place. */
uint64_t sqlite_api_function(const struct memory_reader *memory, const struct sqlite_api *api,
                             const char *name);
