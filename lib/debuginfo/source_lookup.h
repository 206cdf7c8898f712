/* Says which function, file and line an address in a module belongs to. */
#pragma once

#include "debuginfo/debug_file.h"

struct source_frame {
    char *function; /* demangled; NULL if nothing is known to contain the address */
    char *file;     /* NULL without DWARF */
    uint32_t line;
};

struct source_place {
    uint64_t address;
    GArray *frames; /* struct source_frame: inlined calls, innermost first, and then the function */
    uint64_t symbol_start; /* 0 unless a symbol contains the address */
};

struct source_files {
    const struct elf_image *image; /* either may be NULL */
    const struct debug_file *debug;
    const struct debug_search *search;
};

/* "dwarf", "symtab", "dynsym" or "none": the best that these files have. */
const char *source_files_kind(const struct source_files *files);

/* Gives a struct source_place with no frames for each distinct address, in ascending order. */
GArray *source_places_create(const uint64_t *addresses, size_t count);
/* The index of the first place that is not below `address`. */
guint source_places_search(const GArray *places, uint64_t address);
/*
 * Gives each place at least one frame. If the DWARF cannot be read, that is the error, and the
 * places have what the symbol tables say all the same.
 */
MUST_CHECK struct error *source_lookup(const struct source_files *files, GArray *places);
