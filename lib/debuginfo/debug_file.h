/* Finds the separate file that holds a stripped module's symbols and DWARF. */
#pragma once

#include "debuginfo/elf_image.h"

struct debug_search {
    /* Opens a regular file as the target sees it, or gives -1. NULL if there is no target. */
    int (*open_in_target)(void *context, const char *path);
    void *context;
    const char *module_path; /* as the target sees it */
    GPtrArray *refused;      /* if not NULL, gets the path of each file that is of another build */
    bool offline;            /* ask no debuginfod server */
};

struct debug_file {
    struct elf_image *image;
    char *path;
    /* "build-id", "debuglink", "debuginfod", "path" or "MEMPROF_DEBUG_PATH" */
    const char *found_by;
};

/*
 * Tries MEMPROF_DEBUG_PATH, the build id, then .gnu_debuglink, in the target's filesystem and then
 * in ours, and then debuginfod if DEBUGINFOD_URLS is set. A file with the wrong build id or CRC-32
 * is passed over. Returns NULL if there is none.
 */
struct debug_file *debug_file_find(const struct elf_image *module,
                                   const struct debug_search *search);
/* The same, for a module that is known only by its path and build id. */
struct debug_file *debug_file_find_by_id(const char *build_id, const struct debug_search *search);
/* The module's own file, if that is still the same build. `build_id` may be NULL. */
struct debug_file *debug_file_of_module(const char *build_id, const struct debug_search *search);
void debug_file_destroy(struct debug_file *file);
DEFINE_SCOPED(debug_file)
