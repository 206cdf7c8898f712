/* Reads a loaded module's program headers. It is compiled for the agent and for the host. */
#pragma once

#include "abi/native.h"
#include "freestanding/unwind/rule.h"

#define NATIVE_MAX_HEADERS 64

struct module_parts {
    uint64_t start;
    uint64_t end;
    struct linked_range build_id;
    struct unwind_tables tables; /* with no size if it has none; `bytes` is for the agent alone */
};

/* Where a module's headers are. */
struct module_place {
    uint64_t bias;
    uint64_t headers;
    uint32_t header_count;
};

/* It follows none of their pointers, so it can tell whether that would be safe. */
uint64_t module_headers_hash(const struct memory_reader *reader, struct module_place place);
bool module_parts_read(const struct memory_reader *reader, struct module_place place,
                       struct module_parts *parts);
/* Fills in all but the key, the times and the path. */
bool native_module_fill(const struct memory_reader *reader, struct module_place place,
                        struct native_module *module);
uint64_t module_build_id_hash(const struct memory_reader *reader, struct linked_range build_id);
uint64_t native_module_seal(const struct native_module_key *key, uint64_t secret);
struct native_module_key native_module_key_of(const struct memory_reader *reader,
                                              struct module_place place, uint64_t secret);
