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
 * Answers as many queries as the DWARF in `image` can; none if it has no DWARF. All answers for a
 * tag come from its first definition. As with offsetof, the members of anonymous structs and unions
 * are found and bit-fields are not.
 *
 * Reading stops at the end of the compilation unit that completes the first `required` queries. The
 * others are optional: they are answered only from what was read by then. With 0, every query is
 * looked for to the end.
 *
 * `search` finds a dwz companion file, with `module_path` being the path of `image` itself. A
 * missing companion, damaged DWARF and DWARF that takes too long to read are errors, and leave no
 * query answered. The reading is done by a child process, which is reaped before this returns.
 */
MUST_CHECK struct error *dwarf_layout_query(const struct elf_image *image,
                                            const struct debug_search *search,
                                            struct layout_query *queries, size_t count,
                                            size_t required);
