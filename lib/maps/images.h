/* The modules of a process, opened, with the range that each takes. */
#pragma once

#include "debuginfo/source_lookup.h"
#include "process/modules.h"

struct loaded_image {
    char *path;
    bool is_file; /* the vDSO is not */
    bool deleted;
    uint64_t bias;
    uint64_t start;
    uint64_t end;
    struct elf_image *image; /* NULL if it cannot be read */
    struct debug_file *debug;
    bool debug_searched;
};

/* Gives struct loaded_image, in the order in which the loader searches them. */
GArray *images_open(struct process *process, const GArray *maps, const GArray *modules);
struct loaded_image *images_find(const GArray *images, uint64_t address);
/* The first that exports this name, which is the one that the others call. */
const struct loaded_image *images_exporter(const GArray *images, const char *name);

/* As source_files_kind(), without asking a debuginfod server. */
const char *image_symbols_kind(struct process *process, struct loaded_image *image);
/* As source_lookup(), for addresses in the image's file. */
MUST_CHECK struct error *image_lookup(struct process *process, struct loaded_image *image,
                                      GArray *places);
