#include "inject/embedded_hooks.h"

#include <inttypes.h>
#include <string.h>

#include "arch.h"
#include "base/log.h"
#include "code_arch.h"
#include "process/memory.h"

/* The module's file is searched, since reading the process would make each page resident. */
struct opened {
    const struct elf_image *image;
    uint64_t bias;
    GArray *sites;
};

static const uint8_t *view(void *context, struct memory_range segment)
{
    const struct opened *opened = context;
    return elf_image_bytes(opened->image, segment.start - opened->bias, segment.size);
}

static uint64_t find_hidden(void *context, const char *name)
{
    const struct opened *opened = context;
    struct elf_symbol symbol;
    return elf_image_find_symbol(opened->image, name, &symbol) ? opened->bias + symbol.address : 0;
}

static bool add_site(void *context, const struct call_site *site)
{
    g_array_append_vals(((const struct opened *)context)->sites, site, 1);
    return true;
}

static uint32_t plan_module(const struct remote_reader *remote, const struct linked_module *linked,
                            const struct module *module, uint32_t tracers, GArray *sites)
{
    SCOPED(elf_image) image = NULL;
    if (!log_if_error(module_open_image(remote->process, module, &image, NULL),
                      "searching %s for a client library", module->path))
        return 0;
    struct opened opened = {image, module->bias, sites};
    guint before = sites->len;
    uint32_t blind_spots = embedded_hook(
        &(struct extension){&remote->reader, linked, view, find_hidden, add_site, &opened},
        tracers);
    log_debug("%s has %u calls to a client library that is linked into it; blind spots: %#" PRIx32,
              module->path, sites->len - before, blind_spots);
    return blind_spots;
}

uint32_t embedded_hooks_plan(const struct remote_reader *remote, const GArray *modules,
                             uint32_t tracers, GArray *sites)
{
    uint32_t blind_spots = 0;
    for (guint i = 0; tracers & TRACERS_OF_SQL && i < remote->modules->len; i++) {
        const struct linked_module *linked =
            &g_array_index(remote->modules, struct linked_module, i);
        if (!embedded_is_possible(&remote->reader.memory, linked))
            continue;
        for (guint m = 0; m < modules->len; m++) {
            const struct module *module = &g_array_index(modules, struct module, m);
            if (memory_range_has(linked->layout.image, module->header))
                blind_spots |= plan_module(remote, linked, module, tracers, sites);
        }
    }
    return blind_spots;
}

struct error *embedded_hook_apply(const struct process *process, const struct call_site *site,
                                  uint64_t stub, bool *hooked)
{
    struct memory_reader memory = process_raw_reader(process);
    int32_t distance;
    uint64_t place = MEMORY_READ(&memory, site->operand, distance) && distance == site->distance
                         ? trampoline_place(&memory, site)
                         : 0;
    *hooked = place != 0;
    if (!place)
        return NULL;
    struct trampoline trampoline = trampoline_for(site, stub);
    TRY(process_write(process, place, &trampoline, sizeof(trampoline)));
    distance = arch_distance(site->operand, place);
    return process_write(process, site->operand, &distance, sizeof(distance));
}

void embedded_hooks_find(const struct remote_reader *remote, GArray *hooks)
{
    const struct memory_reader *memory = &remote->reader.memory;
    for (guint i = 0; i < remote->modules->len; i++) {
        const struct linked_module *module =
            &g_array_index(remote->modules, struct linked_module, i);
        if (!embedded_is_possible(memory, module))
            continue;
        struct call_site site = {.code = module_code_segment(memory, linked_module_place(module))};
        for (uint64_t place = 0; trampolines_next_in_use(memory, &place, &site);) {
            struct patch patch = patch_branch_operand(site.operand, place);
            memcpy(patch.original, &site.distance, sizeof(site.distance));
            g_array_append_val(hooks, patch);
        }
    }
}
