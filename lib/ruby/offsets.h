/* The VM's struct offsets, from its DWARF. */
#pragma once

#include "ruby/vm.h"

struct wanted_offset {
    const char *structure;
    const char *member; /* NULL asks for the size */
    uint32_t *offset;
};

/* Sets all or none. `problem`, unless NULL, gets why DWARF that is there could not be read. */
bool offsets_from_dwarf(const struct ruby_vm *vm, const struct wanted_offset *wanted, size_t count,
                        char **problem);
