/* The sections by which one ELF file names another. The names live as long as the image. */
#pragma once

#include "debuginfo/elf_image.h"

/* The file name in .gnu_debuglink. NULL if there is none, or it is damaged or has a folder part. */
const char *debug_link_name(const struct elf_image *image, uint32_t *crc);
/* The path in .gnu_debugaltlink, or NULL. With a path comes a build id, which the caller frees. */
const char *debug_link_companion_path(const struct elf_image *image, char **build_id);
