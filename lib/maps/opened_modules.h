/*
 * The modules of a process, with the range that each takes. The functions that give a module open
 * it, since the images of all of them can take more memory than memprof has.
 */
#pragma once

#include "debuginfo/source_lookup.h"
#include "process/modules.h"

struct opened_module {
    char *path;
    bool is_file; /* the vDSO is not */
    bool deleted;
    uint64_t bias;
    uint64_t start;
    uint64_t end;
    struct elf_image *image; /* NULL if it cannot be read */
    struct debug_file *debug;
    bool debug_searched;

    /* Private. */
    struct process *process;
    const struct module *unopened;
};

/* Gives struct opened_module, in the loader's order of search. `listed` must last as long. */
GArray *opened_modules_create(struct process *process, const GArray *maps, const GArray *listed);
struct opened_module *opened_modules_find(const GArray *modules, uint64_t address);
/* The first that exports this name, which is the one that the others call. */
const struct opened_module *opened_modules_exporter(const GArray *modules, const char *name);

/* As source_files_kind(), without asking a debuginfod server. The caller frees `build_id`. */
const char *module_symbols_kind(struct process *process, struct opened_module *module,
                                char **build_id);
/* As source_lookup(), for addresses in the module's file. */
MUST_CHECK struct error *module_lookup(struct process *process, struct opened_module *module,
                                       GArray *places);
