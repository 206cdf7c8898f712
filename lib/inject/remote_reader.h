/* Lets the agent's reader of dynamic sections work on a process from outside. */
#pragma once

#include "freestanding/elf/dynamic_section.h"
#include "process/modules.h"

struct remote_linker {
    struct linker linker;
    struct process *process; /* borrowed */
    GArray *modules;         /* struct linked_module */
    GHashTable *pages;       /* copies, as they would be without the process's `patches` */
};

/* `modules` holds struct module. Those that cannot be read are left out. */
struct remote_linker *remote_linker_create(struct process *process, const GArray *modules);
void remote_linker_destroy(struct remote_linker *remote);
DEFINE_SCOPED(remote_linker)
