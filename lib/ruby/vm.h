/* The Ruby VM inside a process: libruby, or the program itself. */
#pragma once

#include "arch.h"
#include "debuginfo/debug_file.h"
#include "process/modules.h"

/* The allocator's slow path in gc.c has this message, even in a stripped build. */
#define SLOW_PATH_MESSAGE "object allocation during garbage collection phase"

struct ruby_vm {
    struct process *process; /* not owned */
    GArray *modules;
    const struct module *module;
    struct elf_image *image;
    bool from_memory;
    struct debug_file *debug; /* NULL until ruby_vm_find_debug_file(), and if there is none */
    char version[20];
    int series; /* 304 for 3.4; 0 if unknown */
};

MUST_CHECK struct error *ruby_vm_find(struct process *process, const GArray *maps,
                                      struct ruby_vm **vm);
void ruby_vm_destroy(struct ruby_vm *vm);
DEFINE_SCOPED(ruby_vm)

/* Judges by file names alone, which is quick and needs no right to trace. */
bool ruby_is_likely(pid_t pid);

/* The address of a C string in an image, or 0. */
uint64_t image_find_text(const struct elf_image *image, const char *text);

void ruby_vm_find_debug_file(struct ruby_vm *vm);
/* The address in the image, or 0. */
uint64_t ruby_vm_symbol(const struct ruby_vm *vm, const char *name);
MUST_CHECK struct error *ruby_vm_lacks(const struct ruby_vm *vm, const char *name);
/* The address in the process, or 0. A copy relocation may have moved a variable to the program. */
uint64_t ruby_vm_function(const struct ruby_vm *vm, const char *name);
uint64_t ruby_vm_variable(const struct ruby_vm *vm, const char *name);
/* For an address in the image, or NULL. */
const char *ruby_vm_function_name(const struct ruby_vm *vm, uint64_t address);
/* The address in the process after its last segment. */
uint64_t ruby_vm_end(const struct ruby_vm *vm);
/* Where its calls to another module's function go, even if not bound yet; 0 if it makes none. */
uint64_t ruby_vm_import(const struct ruby_vm *vm, const char *name);
/* Both are addresses in the image. */
bool ruby_vm_calls(const struct ruby_vm *vm, uint64_t caller, uint64_t callee);
struct module_code ruby_vm_code(const struct ruby_vm *vm);
