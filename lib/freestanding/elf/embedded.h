/*
 * Finds a database's client library where it is linked into a Ruby extension, and the extension's
 * calls to it, which pass no GOT slot of their own. The host searches the extensions that are there
 * at attach and the agent those loaded later, with the same code.
 */
#pragma once

#include "freestanding/elf/imports.h"
#include "freestanding/elf/trampolines.h"

struct extension {
    const struct link_map_reader *reader;
    const struct linked_module *module;
    /* The bytes of a read-only segment, or NULL. They stay valid during the search. */
    const uint8_t *(*view)(void *context, struct memory_range segment);
    /* A function's address from .symtab, or 0. NULL in the agent, which opens no file. */
    uint64_t (*find_hidden)(void *context, const char *name);
    /* Returns whether it can be hooked. */
    bool (*hook)(void *context, const struct call_site *site);
    void *context;
};

/* Whether it is an extension that imports what such a library needs. This reads little. */
bool embedded_is_possible(const struct memory_reader *memory, const struct linked_module *module);
/* Hooks the calls that any of `tracers` needs. Gives enum blind_spot for those it could not. */
uint32_t embedded_hook(const struct extension *extension, uint32_t tracers);
