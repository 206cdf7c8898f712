/*
 * Memory at addresses that may not be our own: another process's, an ELF file's segments, a copy of
 * a stack. Code that reads through this runs unchanged in the agent and in the host.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* In the agent, make one at run time: a constant with an address in it would need relocating. */
struct memory_reader {
    /* False unless all `size` bytes were read. */
    bool (*read)(void *context, uint64_t address, void *buffer, size_t size);
    void *context;
};

static inline bool memory_read(const struct memory_reader *memory, uint64_t address, void *buffer,
                               size_t size)
{
    return memory->read(memory->context, address, buffer, size);
}

#define MEMORY_READ(memory, address, variable)                                                     \
    memory_read(memory, address, &(variable), sizeof(variable))

/* The word there, or 0 if it cannot be read. */
static inline uint64_t memory_word(const struct memory_reader *memory, uint64_t address)
{
    uint64_t word;
    return MEMORY_READ(memory, address, word) ? word : 0;
}

/* Reads the caller's own memory with no check, so only what is known to be mapped. */
struct memory_reader own_memory_reader(void);
