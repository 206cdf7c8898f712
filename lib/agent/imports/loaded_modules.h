/* The process's modules, as its loader lists them. */
#pragma once

#include "agent/tracers/tracer.h"

/* libc's struct dl_phdr_info. */
struct listed_module {
    uint64_t bias;
    const char *path;
    uint64_t headers;
    uint16_t header_count;
    uint64_t loads;
    uint64_t unloads;
};

/* The loader unmaps nothing until `visit` has returned something other than 0, or seen all. */
static inline void each_loaded(int (*visit)(const struct listed_module *, size_t, void *),
                               void *context)
{
    ((int (*)(__typeof__(visit), void *))TRACING.dl_iterate_phdr)(visit, context);
}

static inline struct module_place place_of(const struct listed_module *loaded)
{
    return (struct module_place){loaded->bias, loaded->headers, loaded->header_count};
}

bool read_module(const struct listed_module *loaded, struct linked_module *module);
void own_link_map_reader(struct link_map_reader *reader);
