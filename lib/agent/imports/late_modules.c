/*
 * Hooks the modules that are loaded after attach. Ruby and FFI look a symbol up in a new library
 * before they call it, so doing it then misses nothing but the library's constructors.
 */
#include <linux/mman.h>

#include "agent/imports/late_extensions.h"
#include "agent/imports/loaded_modules.h"
#include "agent/native/modules.h"

#define MAX_PASSES 4

static bool protect(uint64_t address, uint64_t access)
{
    return arch_system_call(__NR_mprotect, address & ~(uint64_t)(PAGE_BYTES - 1), PAGE_BYTES,
                            access) == 0;
}

static bool redirect(const struct linked_module *module, const struct import_slot *slot)
{
    uint32_t index =
        slot->binding.target ? bindings_intern(bindings, &slot->binding) : BINDING_COUNT;
    bool read_only = memory_range_has(module->layout.relro, slot->address);
    if (index == BINDING_COUNT || (read_only && !protect(slot->address, PROT_READ | PROT_WRITE)))
        return false;
    uint64_t stub = import_stub(index);
    uint64_t expected = slot->value;
    /* A lazy slot may have been bound just now. */
    bool done = ATOMIC_SWAP_IF(*(uint64_t *)slot->address, &expected, stub) ||
                (expected == slot->binding.target &&
                 ATOMIC_SWAP_IF(*(uint64_t *)slot->address, &expected, stub));
    if (read_only)
        protect(slot->address, PROT_READ);
    return done;
}

static void hook_slot(void *context, const struct linked_module *module,
                      const struct import_slot *slot)
{
    (void)context;
    if (!control.gate)
        return;
    uint32_t tracers = import_at(slot->binding.import)->tracers;
    if (!redirect(module, slot))
        trace_header()->missed |= tracers;
    else if (tracers != TRACERS_OF_ALL_MODULES)
        trace_header()->hooked |= tracers;
}

struct pass {
    uint64_t loads;
    uint32_t index;
    bool is_ours;
};

static int count_loads(const struct listed_module *loaded, size_t size, void *loads)
{
    (void)size;
    *(uint64_t *)loads = loaded->loads;
    return 1;
}

static bool begin_pass(const struct listed_module *first, struct pass *pass)
{
    struct trace_scratch *state = trace_scratch();
    bool idle = false;
    pass->is_ours =
        first->loads == pass->loads && ATOMIC_SWAP_IF(state->hooking_modules, &idle, true);
    /* New modules come last, unless others have gone. */
    if (pass->is_ours && first->unloads != state->unloads_seen) {
        state->unloads_seen = first->unloads;
        state->modules_hooked = 0;
    }
    return pass->is_ours;
}

static int hook_if_new(const struct listed_module *loaded, size_t size, void *context)
{
    (void)size;
    struct pass *pass = context;
    if (!control.gate || loaded->loads != pass->loads ||
        (!pass->is_ours && !begin_pass(loaded, pass)))
        return 1;
    if (pass->index++ < trace_scratch()->modules_hooked)
        return 0;
    if (tracing(TRACER_NATIVE))
        native_module_note(place_of(loaded), loaded->path);
    struct link_map_reader reader;
    own_link_map_reader(&reader);
    struct linked_module module;
    if (read_module(loaded, &module))
        imports_find(&reader, &module, TRACING.on & TRACERS_OF_ALL_MODULES, hook_slot, NULL);
    trace_scratch()->modules_hooked = pass->index;
    return 0;
}

static void hook_new_modules(void)
{
    for (int i = 0; i < MAX_PASSES && control.gate && TRACING.dl_iterate_phdr && TRACING.dladdr;
         i++) {
        struct pass pass = {0};
        each_loaded(count_loads, &pass.loads);
        if (pass.loads == trace_scratch()->loads_seen)
            return;
        /*
         * A module is listed before it is relocated. dladdr() waits for another thread's dlopen(),
         * as dlsym() is about to, so all that were counted before it are whole.
         */
        uint64_t nothing[4];
        ((int (*)(const void *, void *))TRACING.dladdr)(NULL, nothing);
        each_loaded(hook_if_new, &pass);
        if (pass.is_ours) {
            trace_scratch()->loads_seen = pass.loads;
            ATOMIC_STORE(trace_scratch()->hooking_modules, false);
        }
    }
}

void modules_on_lookup(struct hooked_call *call)
{
    hook_new_modules();
    extensions_on_lookup(call->arguments[0], (const char *)call->arguments[1]);
}

void modules_catch_up(void)
{
    if (!__atomic_exchange_n(&TRACING.modules_changed, false, __ATOMIC_ACQ_REL))
        return;
    hook_new_modules();
    extensions_catch_up();
}
