/* Struct sizes and member offsets from DWARF. */
#pragma once

#include "debuginfo/debug_file.h"

struct layout_query {
    const char *structure; /* the tag, without "struct" */
    const char *member;    /* NULL asks for the size */
    bool found;
    uint64_t value;
};

/*
 * Answers as many queries as the DWARF in `image` can; none if it has no DWARF. `search` finds a
 * dwz companion file, with `module_path` being the path of `image` itself. Reading stops at the
 * first unit after which every query marked by a non-zero `required` count is answered: the first
 * `required` queries. Damaged DWARF is an error, and so is DWARF that takes too long to read.
 */
MUST_CHECK struct error *dwarf_layout_query(const struct elf_image *image,
                                            const struct debug_search *search,
                                            struct layout_query *queries, size_t count,
                                            size_t required);
