/* The parts of an ELF file that are not mapped into a process. Only elf_file.c knows libelf. */
#pragma once

#include "debuginfo/elf_private.h"

/* Like elf_image_open(), for a file without segments such as dwz's. Has a build id and sections. */
MUST_CHECK struct error *elf_image_open_sections(int fd, struct elf_image **image);
void elf_file_destroy(struct elf_file *file);

/* The image keeps the descriptor. -1 for a mapped image. */
int elf_image_fd(const struct elf_image *image);
/* False if the section is missing or has no contents in this file. */
bool elf_image_section_header(const struct elf_image *image, const char *name, Elf64_Shdr *header);
/* Reads a section, which the image then keeps. Empty if missing, compressed or too large. */
struct cursor elf_image_section(const struct elf_image *image, const char *name);
