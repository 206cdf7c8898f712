/*
 * Reads a loaded module's dynamic section, as the loader does. It is compiled for the agent and for
 * the host, so it needs no libc and reads all memory through a `struct memory_reader`.
 */
#pragma once

#include "freestanding/memory_reader.h"

/* Longer names are of no interest. */
#define LINKED_NAME_SIZE 32

struct linked_range {
    uint64_t start;
    uint64_t size;
};

/* Addresses are the process's. */
struct linked_module {
    uint64_t bias;
    struct linked_range image;
    struct linked_range data;  /* from its first writable byte to its last */
    struct linked_range relro; /* the whole pages that the loader has made read-only again */
    struct linked_range names;
    struct linked_range relocations[2];
    uint64_t symbols;
    uint64_t versions;
    uint64_t gnu_hash;
    uint64_t sysv_hash;
};

/* A word in which the loader puts a symbol's address. */
struct linked_slot {
    uint64_t address;
    uint32_t symbol;
    bool may_be_lazy;
};

static inline bool linked_range_has(struct linked_range range, uint64_t address)
{
    return address - range.start < range.size;
}

/* `headers` is the address of its program headers. False if it has no dynamic symbols. */
bool linked_module_read(const struct memory_reader *reader, uint64_t bias, uint64_t headers,
                        uint32_t header_count, struct linked_module *module);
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

static inline bool names_equal(const char *left, const char *right)
{
    while (*left && *left == *right)
        left++, right++;
    return *left == *right;
}
