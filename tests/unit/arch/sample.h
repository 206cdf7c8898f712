/* Opens a build of sample.S. */
#pragma once

#include <fcntl.h>
#include <sys/mman.h>

#include "arch.h"
#include "unit.h"

static inline struct elf_image *sample_open(const char *path)
{
    struct elf_image *image;
    ASSERT_OK(elf_image_open(open(path, O_RDONLY | O_CLOEXEC), &image));
    return image;
}

static inline uint64_t sample_symbol(const struct elf_image *image, const char *name)
{
    struct elf_symbol symbol;
    ck_assert_msg(elf_image_find_symbol(image, name, &symbol), "no symbol %s", name);
    return symbol.address;
}

static inline void sample_write_code(uint64_t address, const void *bytes, size_t size)
{
    uint64_t page = address - address % PAGE_BYTES;
    ck_assert_int_eq(
        mprotect((void *)page, address + size - page, PROT_READ | PROT_WRITE | PROT_EXEC), 0);
    memcpy((void *)address, bytes, size);
}
