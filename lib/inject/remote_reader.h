/* A process's linked modules, read from outside. It caches pages, since the reads are tiny. */
#pragma once

#include "freestanding/elf/imports.h"
#include "process/modules.h"

struct remote_reader {
    struct link_map_reader reader;
    struct process *process; /* not owned */
    GArray *modules;         /* struct linked_module */
    GHashTable *pages;       /* copies, as they would be without the process's `patches` */
};

/* `modules` holds struct module. Those that cannot be read are left out. */
struct remote_reader *remote_reader_create(struct process *process, const GArray *modules);
void remote_reader_destroy(struct remote_reader *remote);
DEFINE_SCOPED(remote_reader)
