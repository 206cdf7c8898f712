/*
 * A hooked GOT slot points at an import stub. Each stub has a binding, which names the import and
 * the function that the slot led to before.
 */
#pragma once

#include "agent/core/agent.h"
#include "freestanding/elf/imports.h"

/* Placed by the linker script. */
extern struct binding bindings[BINDING_COUNT];
extern const char import_stubs[];

static inline uint64_t import_stub(uint32_t index)
{
    return (uint64_t)&import_stubs[(size_t)index * IMPORT_STUB_SIZE];
}

#define DECLARE_HANDLER(symbol, tracers, handler) void handler(struct hooked_call *call);
FOR_EACH_IMPORT(DECLARE_HANDLER)
#undef DECLARE_HANDLER
