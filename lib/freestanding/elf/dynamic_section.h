/* Reads a module's dynamic section, symbols and relocations, as the loader does. */
#pragma once

#include "freestanding/bytes.h"
#include "freestanding/elf/program_headers.h"

/* No function that memprof hooks or calls has a longer name. */
#define LINKED_NAME_SIZE 32

/* A module as the dynamic linker sees it. Addresses include the load bias. */
struct linked_module {
    struct module_layout layout;
    struct memory_range names;
    struct memory_range relocations[2]; /* DT_RELA, and the PLT's DT_JMPREL */
    uint64_t symbols;
    uint64_t versions;
    uint64_t gnu_hash;
    uint64_t sysv_hash;
    uint64_t debug; /* of a program: the loader's struct r_debug */
};

/* A word in which the loader puts a symbol's address. */
struct linked_slot {
    uint64_t address;
    uint32_t symbol;
    uint32_t type; /* one of RELOCATION_* in port.h */
};

/* False if it has no dynamic symbols. */
bool linked_module_read(const struct memory_reader *reader, struct module_layout layout,
                        struct linked_module *module);
/* `*position` starts at 0. False after the last. */
bool linked_module_next_slot(const struct memory_reader *reader, const struct linked_module *module,
                             uint64_t *position, struct linked_slot *slot);
/* False if the name is too long. */
bool linked_module_symbol_name(const struct memory_reader *reader,
                               const struct linked_module *module, uint32_t symbol,
                               char name[LINKED_NAME_SIZE]);
/* Whether it exports that name. `*address` is 0 unless that is a plain function. */
bool linked_module_defines(const struct memory_reader *reader, const struct linked_module *module,
                           const char *name, uint64_t *address);

static inline struct module_place linked_module_place(const struct linked_module *module)
{
    const struct module_layout *layout = &module->layout;
    return (struct module_place){layout->bias, layout->headers, layout->header_count};
}
