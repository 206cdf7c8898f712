/* Opens a build of sample.S. */
#pragma once

#include <fcntl.h>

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
