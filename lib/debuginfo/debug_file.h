/* Finds the separate file that holds a stripped module's symbols and DWARF. */
#pragma once

#include "debuginfo/elf_image.h"

struct debug_search {
    /* Opens a regular file by absolute path as the target sees it. Returns a descriptor or -1. */
    int (*open_in_target)(void *context, const char *path);
    void *context;
    const char *module_path; /* as the target sees it */
};

struct debug_file {
    struct elf_image *image;
    char *path;
    const char *found_by; /* "build-id", "debuglink" or "debuginfod" */
};

/*
 * Tries the build id, then .gnu_debuglink, in the target's filesystem and then in ours, and then
 * debuginfod if DEBUGINFOD_URLS is set. A file with the wrong build id or CRC-32 is passed over.
 * Returns NULL if there is none.
 */
struct debug_file *debug_file_find(const struct elf_image *module,
                                   const struct debug_search *search);
void debug_file_destroy(struct debug_file *file);
DEFINE_SCOPED(debug_file)
