/*
 * The operations in which the families of VM differ, on the host's side. The agent's are in
 * agent/ruby/backend.h, and a snapshot's in snapshot/run_walker.h.
 */
#pragma once

#include "ruby/description.h"
#include "ruby/heap_pages.h"

struct ruby_backend {
    enum vm_backend id;
    const char *name;
    /* Of a back end for one release alone. YARV's has neither, and takes all other versions. */
    int series;
    const char *version;

    /* Fills in the VM's functions, variables and offsets. */
    struct error *(*describe)(const struct ruby_vm *vm, struct vm_findings *findings);
    /* See ruby_find_hook_targets(). */
    struct error *(*add_hook_targets)(const struct ruby_vm *vm, GArray *targets,
                                      struct error **no_allocator);
    /* The TRACER_* bits that this VM needs in addition to the chosen ones. */
    uint32_t (*extra_tracers)(const struct ruby_vm *vm, uint32_t chosen);

    /* See heap_layout_find() and heap_pages_visit(). */
    bool (*find_heap)(const struct ruby_vm *vm, struct heap_layout *layout);
    bool (*visit_heap)(const struct process *process, const struct heap_layout *layout,
                       heap_page_fn *visit, void *context);
    bool (*list_heap)(const struct process *process, const struct heap_layout *layout,
                      heap_page_fn *visit, void *context);

    /* The caller frees the three kinds of name. For the first, see ruby_class_name_of(). */
    char *(*class_name_of)(const struct ruby_vm *vm, VALUE object);
    /* The name in brackets for objects that have no class. */
    char *(*kind_name)(int series, uint32_t kind);
    /* See struct agent_newborn. It is NULL where objects are born with their class. */
    char *(*newborn_class_name)(const struct process *process,
                                const struct vm_description *description, VALUE object);
};

const struct ruby_backend *ruby_backend(int series);
/* `id` may come from the target's memory, so any value gives a back end. */
const struct ruby_backend *ruby_backend_by_id(uint32_t id);

extern const struct ruby_backend ruby18_backend;

/* YARV's operations are defined in the files that know their subjects. */
MUST_CHECK struct error *yarv_describe(const struct ruby_vm *vm, struct vm_findings *findings);
MUST_CHECK struct error *yarv_add_hook_targets(const struct ruby_vm *vm, GArray *targets,
                                               struct error **no_allocator);
bool yarv_find_heap(const struct ruby_vm *vm, struct heap_layout *layout);
bool yarv_visit_heap(const struct process *process, const struct heap_layout *layout,
                     heap_page_fn *visit, void *context);
bool yarv_list_heap(const struct process *process, const struct heap_layout *layout,
                    heap_page_fn *visit, void *context);
char *yarv_class_name_of(const struct ruby_vm *vm, VALUE object);
