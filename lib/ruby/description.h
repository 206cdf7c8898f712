/* Works out what the agent needs to know about a VM. */
#pragma once

#include "profile/profile.h"
#include "ruby/vm.h"

/* A function that memprof can do without. */
struct missing_function {
    const char *name;
    const char *effect;
};

struct vm_findings {
    struct vm_description description;
    enum layout_source source;
    bool has_dwarf;      /* that describes the VM */
    char *dwarf_problem; /* why DWARF that is there could not be read, or NULL; the caller's */
    struct missing_function missing[8];
    size_t missing_count;
};

/* Fails if this Ruby is not one that memprof can record. */
MUST_CHECK struct error *ruby_describe(const struct ruby_vm *vm, struct vm_findings *findings);
/*
 * For a back end: finds a variable that is zero until the VM has booted, since its API cannot be
 * called before. `late_class` is that of a class which is defined near the end of the boot.
 */
MUST_CHECK struct error *ruby_find_ready_flag(const struct ruby_vm *vm, const char *late_class,
                                              uint64_t *flag);
