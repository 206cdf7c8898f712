#include "freestanding/memory_reader.h"

#include <elf.h>

static bool read_own(void *context, uint64_t address, void *buffer, size_t size)
{
    (void)context;
    /* The agent's memcpy() goes byte by byte, and --native reads program headers on every walk. */
    if (size == sizeof(Elf64_Phdr))
        __builtin_memcpy(buffer, (const void *)address, sizeof(Elf64_Phdr));
    else
        __builtin_memcpy(buffer, (const void *)address, size);
    return true;
}

struct memory_reader own_memory_reader(void)
{
    return (struct memory_reader){.read = read_own};
}
