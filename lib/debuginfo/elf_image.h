/*
 * One ELF file, or a module's image as a process has it mapped. All of it is untrusted.
 * Addresses here are the file's own: add the module's load bias to get the process's.
 *
 * Everything but .symtab and .gnu_debuglink is found through the program headers, so a mapped
 * image, which has no sections, answers the same questions as its file.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/scope.h"
#include "freestanding/memory_reader.h"
#include "freestanding/unwind/eh_frame.h"

struct elf_image;

struct elf_segment {
    uint64_t address;
    uint64_t memory_size;
    uint64_t file_offset;
    uint64_t file_size;
    const uint8_t *bytes; /* file_size of them */
    bool writable;
    bool executable;
};

struct elf_symbol {
    uint64_t address;
    uint64_t size;
    bool exported; /* in .dynsym */
};

/* A JUMP_SLOT or GLOB_DAT relocation: a GOT slot that the loader fills with a symbol's address. */
struct elf_got_slot {
    uint64_t address;
    const char *symbol;
};

struct elf_function {
    uint64_t start;
    uint64_t end;
};

/* Takes the descriptor, also on failure. The file is read, never mapped: it may shrink. */
MUST_CHECK struct error *elf_image_open(int fd, struct elf_image **image);
/* Copies the module whose ELF header is mapped at `header_address`. */
MUST_CHECK struct error *elf_image_from_memory(struct memory_reader memory, uint64_t header_address,
                                               struct elf_image **image);
void elf_image_destroy(struct elf_image *image);
DEFINE_SCOPED(elf_image)

/* The PT_LOAD segments in ascending order; at least one. */
const struct elf_segment *elf_image_segments(const struct elf_image *image, size_t *count);
/* NULL unless all `size` bytes lie in the file part of one segment. */
const uint8_t *elf_image_bytes(const struct elf_image *image, uint64_t address, size_t size);
/* True for ET_DYN. */
bool elf_image_is_position_independent(const struct elf_image *image);
/* Lower-case hexadecimal, or NULL. */
const char *elf_image_build_id(const struct elf_image *image);
bool elf_image_has_symtab(const struct elf_image *image);

/* Finds a defined function or object, in .dynsym first and then in .symtab. */
bool elf_image_find_symbol(const struct elf_image *image, const char *name,
                           struct elf_symbol *symbol);
/* The address of an exported one, or 0. `image` may be NULL. */
uint64_t elf_image_export(const struct elf_image *image, const char *name);
/* The name of a function that starts exactly there, from .dynsym first, or NULL. */
const char *elf_image_function_name(const struct elf_image *image, uint64_t address);
/* Calls `visit` for each function and object that has a name and a size, in both tables. */
void elf_image_visit_symbols(const struct elf_image *image,
                             void (*visit)(void *context, const char *name,
                                           struct elf_symbol symbol),
                             void *context);
const struct elf_got_slot *elf_image_got_slots(const struct elf_image *image, size_t *count);
/* The bounds of the function, or split-off part of one, around `address`, from .eh_frame. */
bool elf_image_function_at(const struct elf_image *image, uint64_t address,
                           struct elf_function *function);
/* The name of the loaded section around `address`, or NULL. A mapped image has no sections. */
const char *elf_image_section_at(const struct elf_image *image, uint64_t address);
bool elf_image_is_plt(const struct elf_image *image, uint64_t address);
bool elf_image_has_dwarf(const struct elf_image *image);
/* NULL unless they have an index. */
const struct unwind_tables *elf_image_unwind_tables(const struct elf_image *image);
