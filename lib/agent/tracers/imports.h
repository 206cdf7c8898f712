/*
 * The library functions that can be hooked, and the search for their GOT slots. The host searches
 * the modules that are there at attach and the agent those loaded later, with the same code.
 */
#pragma once

#include "agent/tracers/abi.h"
#include "agent/tracers/linking.h"

/* IMPORT(the symbol, the tracers that need it, its handler in the agent) */
#define FOR_EACH_IMPORT(IMPORT)                                                                    \
    IMPORT(clock_gettime, TRACER_GC_CLOCK, gc_on_clock)                                            \
    IMPORT(dlsym, TRACERS_OF_ALL_MODULES, modules_on_lookup)                                       \
                                                                                                   \
    IMPORT(dlclose, TRACER_NATIVE, native_on_dlclose)                                              \
    IMPORT(mmap, TRACER_NATIVE, native_on_mmap)                                                    \
    IMPORT(mmap64, TRACER_NATIVE, native_on_mmap)                                                  \
    IMPORT(mremap, TRACER_NATIVE, native_on_mremap)                                                \
    IMPORT(munmap, TRACER_NATIVE, native_on_munmap)                                                \
                                                                                                   \
    IMPORT(malloc, TRACERS_OF_HEAP, malloc_on_malloc)                                              \
    IMPORT(valloc, TRACERS_OF_HEAP, malloc_on_malloc)                                              \
    IMPORT(pvalloc, TRACERS_OF_HEAP, malloc_on_malloc)                                             \
    IMPORT(calloc, TRACERS_OF_HEAP, malloc_on_calloc)                                              \
    IMPORT(realloc, TRACERS_OF_HEAP, malloc_on_realloc)                                            \
    IMPORT(memalign, TRACERS_OF_HEAP, malloc_on_memalign)                                          \
    IMPORT(aligned_alloc, TRACERS_OF_HEAP, malloc_on_memalign)                                     \
    IMPORT(posix_memalign, TRACERS_OF_HEAP, malloc_on_posix_memalign)                              \
    IMPORT(free, TRACERS_OF_HEAP, malloc_on_free)

#define IMPORT_ID(symbol, tracers, handler) IMPORT_##symbol,
enum import_id {
    FOR_EACH_IMPORT(IMPORT_ID) IMPORT_COUNT
};
#undef IMPORT_ID

struct import {
    char symbol[LINKED_NAME_SIZE];
    uint32_t tracers;
};

const struct import *import_at(enum import_id id);

/* A slot to hook. Its binding has no target if there is no telling where its calls would go. */
struct import_slot {
    uint64_t address;
    uint64_t value;
    struct binding binding;
};

typedef void import_found_fn(void *context, const struct linked_module *module,
                             const struct import_slot *slot);

/* Finds the module's slots that any of `tracers` needs. One that is hooked already is left out. */
void imports_find(const struct linker *linker, const struct linked_module *module, uint32_t tracers,
                  import_found_fn *found, void *context);

/* Where the loader would send a call to `name`. 0 if nowhere, or if that depends on the caller. */
uint64_t imports_resolve(const struct linker *linker, const char *name);

/* The index of the equal binding, which is added if need be. BINDING_COUNT if there is no room. */
uint32_t bindings_intern(struct binding *all, const struct binding *binding);
