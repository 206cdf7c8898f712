/* The program and libraries that a process has loaded, and their files as it sees them. */
#pragma once

#include "debuginfo/debug_file.h"
#include "process/mappings.h"

struct module {
    char *path;
    bool deleted;
    bool is_program;
    uint64_t bias;
    uint64_t header;     /* where its ELF header is mapped */
    uint64_t header_end; /* of that mapping */
    uint64_t inode;
};

/* Gives struct module in the order of the loader's link_map, the program first. */
MUST_CHECK struct error *modules_list(const struct process *process, const GArray *maps,
                                      GArray **modules);
/* Whether the loader has published its link_map yet. */
bool modules_are_listed(const struct process *process);
/* The very file that is mapped, or -1 if that cannot be had. */
int module_open_file(const struct process *process, const struct module *module);
/* From the file, or else from memory. `from_memory` may be NULL. */
MUST_CHECK struct error *module_open_image(struct process *process, const struct module *module,
                                           struct elf_image **image, bool *from_memory);

/* Opens a regular file under the root of the process in `context`, which no link leads out of. */
int process_open_path(void *context, const char *path);
/* The same with the rights of the process's user, for a file whose contents will be shown. */
int process_open_as_owner(const struct process *process, const char *path);
/* A search for a module's debug file that starts under the root of the process. */
struct debug_search process_debug_search(struct process *process, const char *module_path);
