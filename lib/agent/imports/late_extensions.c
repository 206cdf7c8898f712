/*
 * Code can be patched without a hold only while no thread runs it. That is so when Ruby looks up an
 * extension's Init function, since nothing has called the extension yet.
 */
#include "agent/imports/late_extensions.h"

#include <linux/mman.h>

#include "agent/imports/loaded_modules.h"
#include "agent/tracers/slice.h"
#include "code_arch.h"
#include "freestanding/elf/embedded.h"

#define RTLD_NEXT ((uint64_t)-1)

static const uint8_t *view(void *context, struct memory_range segment)
{
    (void)context;
    return (const uint8_t *)segment.start;
}

/* The code stays executable throughout, so a policy that refuses either step does no harm. */
static bool protect_code(struct memory_range code, uint64_t access)
{
    uint64_t start = code.start & ~(uint64_t)(PAGE_BYTES - 1);
    return arch_system_call(__NR_mprotect, start, code.start + code.size - start,
                            PROT_READ | PROT_EXEC | access) == 0;
}

static bool hook(void *may_patch, const struct call_site *site)
{
    if (!*(const bool *)may_patch || !control.gate || !tracing(TRACER_CODE_PATCHES))
        return false;
    struct memory_reader memory = own_memory_reader();
    uint64_t place = trampoline_place(&memory, site);
    uint32_t index = place ? bindings_intern(bindings, &site->binding) : BINDING_COUNT;
    if (index == BINDING_COUNT || !protect_code(site->code, PROT_WRITE))
        return false;
    *(struct trampoline *)place = trampoline_for(site, import_stub(index));
    int32_t distance = arch_distance(site->operand, place);
    __atomic_signal_fence(__ATOMIC_SEQ_CST); /* another thread can fork at any point */
    __builtin_memcpy((void *)site->operand, &distance, sizeof(distance));
    protect_code(site->code, 0);
    trace_header()->hooked |= import_at(site->binding.import)->tracers;
    return true;
}

static NOINLINE bool is_hooked(const struct memory_reader *memory, struct module_place place)
{
    struct call_site site = {.code = module_code_segment(memory, place)};
    uint64_t trampoline = 0;
    return trampolines_next_in_use(memory, &trampoline, &site);
}

static NOINLINE void search(const struct listed_module *loaded, bool may_patch)
{
    struct link_map_reader reader;
    struct linked_module module;
    own_link_map_reader(&reader);
    if (!control.gate || !read_module(loaded, &module) ||
        !embedded_is_possible(&reader.memory, &module) ||
        is_hooked(&reader.memory, place_of(loaded)))
        return;
    struct extension extension = {.reader = &reader, .module = &module, .context = &may_patch};
    extension.view = view;
    extension.hook = hook;
    trace_blind_spot(embedded_hook(&extension, TRACING.on));
}

static int patch_if_at(const struct listed_module *loaded, size_t size, void *bias)
{
    (void)size;
    if (loaded->bias != *(const uint64_t *)bias)
        return 0;
    search(loaded, true);
    return 1;
}

static bool can_search(void)
{
    return tracing(TRACERS_OF_SQL) && TRACING.dl_iterate_phdr;
}

void extensions_on_lookup(uint64_t handle, const char *name)
{
    if (!can_search() || !handle || handle == RTLD_NEXT || !name || name[0] != 'I' ||
        !slice_starts_with(slice_of(name), "init_") || !is_readable(handle, sizeof(uint64_t)))
        return;
    /* A handle is a link_map, in glibc and in musl, and that starts with the bias. */
    uint64_t bias = word_at(handle);
    each_loaded(patch_if_at, &bias);
}

static int survey(const struct listed_module *loaded, size_t size, void *context)
{
    (void)size;
    (void)context;
    search(loaded, false);
    return 0;
}

void extensions_catch_up(void)
{
    /* Ruby loads extensions with the GVL, so none of them is half loaded now. */
    if (can_search())
        each_loaded(survey, NULL);
}
