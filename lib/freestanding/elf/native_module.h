/*
 * Makes the entries of --native's log of modules. The host logs the modules that are there at
 * attach, and the agent those that are loaded later.
 */
#pragma once

#include "abi/native.h"
#include "freestanding/elf/program_headers.h"

/* They fit in a page, so the agent can cheaply test that all are readable. */
#define NATIVE_MAX_HEADERS 64

/* Fills in all but the times and the path. `secret` is for the key's seal. */
bool native_module_fill(const struct memory_reader *reader, struct module_place place,
                        uint64_t secret, struct native_module *module);
/* It follows none of the headers' addresses, so it can tell whether that would be safe. */
uint64_t module_headers_hash(const struct memory_reader *reader, struct module_place place);
uint64_t module_build_id_hash(const struct memory_reader *reader, struct memory_range build_id);
uint64_t native_module_seal(const struct native_module_key *key, uint64_t secret);
