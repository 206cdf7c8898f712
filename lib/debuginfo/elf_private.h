/* What the files of this library share about an image. */
#pragma once

#include <elf.h>

#include "base/cursor.h"
#include "debuginfo/elf_image.h"
#include "freestanding/elf/program_headers.h"

/* Far above any real module. A sparse file can claim any size at no cost to its author. */
#define ELF_MAX_SEGMENT_BYTES ((uint64_t)1 << 30)
#define ELF_MAX_SECTION_BYTES ((uint64_t)1 << 28)

/* Every offset below `size` starts a terminated string. */
struct string_table {
    const char *text;
    size_t size;
};

struct symbol_table {
    const uint8_t *entries; /* Elf64_Sym, not necessarily aligned */
    size_t count;
    const uint8_t *versions; /* an Elf64_Versym for each entry, or NULL */
    struct string_table names;
    uint32_t *name_hashes; /* made by the first lookup by name, or NULL */
};

struct elf_image {
    Elf64_Ehdr header;
    Elf64_Phdr program_headers[MAX_PROGRAM_HEADERS];
    struct elf_segment *segments;
    size_t segment_count;
    uint64_t load_bias;          /* 0 for a file */
    struct module_layout layout; /* its addresses include the load bias */
    char *build_id;

    struct symbol_table dynsym;
    struct symbol_table symtab;
    GArray *got_slots;

    struct unwind_tables unwind_tables; /* with no size unless .eh_frame_hdr has an index */
    GArray *scanned_functions;          /* stands in for a missing index */

    struct elf_file *file; /* NULL for a mapped image */
};

/* elf_image.c: the steps that files and mapped images have in common, in their order. */

/* Checks the header, which may be cut short, and makes an image that has nothing else yet. */
MUST_CHECK struct error *elf_image_create(const void *header, size_t size,
                                          struct elf_image **image);
/* Lists the segments of `program_headers`. The caller allocates and fills their bytes. */
MUST_CHECK struct error *elf_image_list_segments(struct elf_image *image);
/* Finds what the segments' bytes hold. A damaged table is left out. */
void elf_image_index(struct elf_image *image);

/* The segment that has `address` in its file part, or NULL. */
const struct elf_segment *elf_image_segment_at(const struct elf_image *image, uint64_t address);
/* From `address` to the end of its segment's file part. Overrun if there is no such segment. */
struct cursor elf_image_cursor(const struct elf_image *image, uint64_t address);

/* elf_build_id.c: both give lower-case hexadecimal, or NULL. */
char *build_id_from_bytes(const uint8_t *bytes, size_t size);
char *build_id_from_notes(struct cursor notes, uint64_t alignment);

/* elf_dynamic.c */
void elf_dynamic_index(struct elf_image *image);

/* elf_symbols.c */
struct string_table string_table_over(const void *data, size_t size);
/* NULL if the offset is outside the table. */
const char *string_table_at(const struct string_table *table, uint64_t offset);

/* eh_frame.c */
void eh_frame_index(struct elf_image *image);
