#include "inject/import_hooks.h"

#include <string.h>

#include "base/log.h"
#include "inject/embedded_hooks.h"
#include "process/memory.h"

/* A `layout` of 1 is that of the first memprof, which had no bindings. A damaged area has 0. */
#define FIRST_LAYOUT_WITH_BINDINGS 2

static void find_in_module(const struct memory_reader *reader, const struct linked_module *module,
                           uint64_t stubs, const struct binding *bindings, GArray *hooks)
{
    struct linked_slot slot;
    for (uint64_t at = 0; linked_module_next_slot(reader, module, &at, &slot);) {
        uint64_t value = memory_word(reader, slot.address);
        uint64_t index = (value - stubs) / IMPORT_STUB_SIZE;
        if (index >= BINDING_COUNT || !bindings[index].target)
            continue;
        struct patch patch = {.address = slot.address, .size = sizeof(value)};
        memcpy(patch.original, &bindings[index].target, sizeof(value));
        memcpy(patch.replacement, &value, sizeof(value));
        g_array_append_val(hooks, patch);
    }
}

static bool any_is_for_sql(const struct binding *bindings)
{
    for (int i = 0; i < BINDING_COUNT && bindings[i].target; i++) {
        if (bindings[i].import >= IMPORT_COUNT ||
            import_at(bindings[i].import)->tracers & TRACERS_OF_SQL)
            return true;
    }
    return false;
}

GArray *import_hooks_find(struct process *process, const GArray *modules, const GArray *areas)
{
    GArray *hooks = g_array_new(FALSE, FALSE, sizeof(struct patch));
    SCOPED(remote_reader) remote = NULL;
    bool may_have_calls = false;
    for (guint a = 0; a < areas->len; a++) {
        const struct area *area = &g_array_index(areas, struct area, a);
        struct binding bindings[BINDING_COUNT];
        if (area->undo_log.layout < FIRST_LAYOUT_WITH_BINDINGS ||
            !process_peek(process, area->address + AREA_BINDINGS, bindings, sizeof(bindings)) ||
            !bindings[0].target)
            continue;
        remote = remote ? remote : remote_reader_create(process, modules);
        for (guint m = 0; m < remote->modules->len; m++)
            find_in_module(&remote->reader.memory,
                           &g_array_index(remote->modules, struct linked_module, m),
                           area->address + AREA_IMPORT_STUBS, bindings, hooks);
        may_have_calls |= area->undo_log.layout != layout_hash() || any_is_for_sql(bindings);
    }
    if (may_have_calls)
        embedded_hooks_find(remote, hooks);
    return hooks;
}

struct error *import_hooks_restore(const struct process *process, const GArray *hooks)
{
    for (guint i = 0; i < hooks->len; i++) {
        const struct patch *patch = &g_array_index(hooks, struct patch, i);
        if (process_has_bytes(process, patch->address, patch->replacement, patch->size))
            TRY(process_write(process, patch->address, patch->original, patch->size));
    }
    return NULL;
}

static void add_slot(void *slots, G_GNUC_UNUSED const struct linked_module *module,
                     const struct import_slot *slot)
{
    g_array_append_vals(slots, slot, 1);
}

/*
 * Marks the VM's slots, from `first` on, that buffers are counted at. False unless all four
 * functions can be hooked, which they cannot if malloc() is linked into the VM.
 */
static bool mark_for_buffers(GArray *slots, guint first)
{
    bool has[IMPORT_COUNT] = {0};
    struct import_slot *all = (struct import_slot *)(void *)slots->data;
    for (guint i = first; i < slots->len; i++) {
        const struct binding *binding = &all[i].binding;
        has[binding->import] |= binding->target && binding->helpers[0];
    }
    if (!has[IMPORT_malloc] || !has[IMPORT_calloc] || !has[IMPORT_realloc] || !has[IMPORT_free])
        return false;
    for (guint i = first; i < slots->len; i++) {
        struct binding *binding = &all[i].binding;
        if (import_at(binding->import)->tracers & TRACER_BUFFERS && binding->helpers[0])
            binding->for_buffers = binding->import == IMPORT_malloc   ? BUFFERS_MALLOC
                                   : binding->import == IMPORT_calloc ? BUFFERS_CALLOC
                                                                      : BUFFERS_OTHER;
    }
    return true;
}

static void find_in_vm(const struct link_map_reader *reader, const struct linked_module *module,
                       struct tracing *tracing, GArray *slots)
{
    guint first = slots->len;
    imports_find(reader, module, tracing->on, add_slot, slots);
    if (!(tracing->on & TRACER_BUFFERS) || mark_for_buffers(slots, first))
        return;
    log_debug("bytes are not counted, since the VM does not call malloc() through its GOT");
    tracing->on &= ~(uint32_t)TRACER_BUFFERS;
    g_array_set_size(slots, first);
    imports_find(reader, module, tracing->on, add_slot, slots);
}

struct import_plan import_hooks_plan(const struct ruby_vm *vm, struct tracing *tracing)
{
    GArray *slots = g_array_new(FALSE, FALSE, sizeof(struct import_slot));
    struct import_plan plan = {.slots = slots,
                               .call_sites = g_array_new(FALSE, FALSE, sizeof(struct call_site))};
    if (!(tracing->on &
          (TRACERS_OF_ALL_MODULES | TRACER_GC_CLOCK | TRACER_GC_CALLS | TRACER_BUFFERS)))
        return plan;
    SCOPED(remote_reader) remote = remote_reader_create(vm->process, vm->modules);
    const struct link_map_reader *reader = &remote->reader;
    tracing->clock_gettime = imports_resolve(reader, "clock_gettime");
    tracing->dl_iterate_phdr = imports_resolve(reader, "dl_iterate_phdr");
    tracing->dladdr = imports_resolve(reader, "dladdr");
    for (guint i = 0; i < remote->modules->len; i++) {
        const struct linked_module *module =
            &g_array_index(remote->modules, struct linked_module, i);
        if (memory_range_has(module->layout.image, vm->module->header))
            find_in_vm(reader, module, tracing, slots);
        else
            imports_find(reader, module, tracing->on & TRACERS_OF_ALL_MODULES, add_slot, slots);
    }
    log_debug("%u GOT slots to hook in %u modules", slots->len, remote->modules->len);
    plan.blind_spots = embedded_hooks_plan(remote, vm->modules, tracing->on, plan.call_sites);
    return plan;
}

static uint32_t tracers_of(const struct import_slot *slot)
{
    uint32_t tracers = import_at(slot->binding.import)->tracers;
    return slot->binding.for_buffers ? tracers : tracers & ~(uint32_t)TRACER_BUFFERS;
}

static struct error *redirect(const struct process *process, const struct import_slot *slot,
                              uint64_t stub, struct import_plan *plan)
{
    uint32_t tracers = tracers_of(slot);
    uint64_t present;
    /* A lazy slot may have been bound since. */
    if (!process_peek(process, slot->address, &present, sizeof(present)) ||
        (present != slot->value && present != slot->binding.target))
        return NULL;
    /* Every tracer needs dlsym(), which says nothing about whether its own library is there. */
    if (tracers != TRACERS_OF_ALL_MODULES)
        plan->hooked |= tracers;
    return process_write(process, slot->address, &stub, sizeof(stub));
}

static struct error *redirect_call(const struct process *process, const struct call_site *site,
                                   uint64_t stub, struct import_plan *plan)
{
    const struct import *import = import_at(site->binding.import);
    bool hooked = false;
    if (stub)
        TRY(embedded_hook_apply(process, site, stub, &hooked));
    if (hooked) {
        plan->hooked |= import->tracers;
        return NULL;
    }
    plan->blind_spots |= BLIND_UNPATCHED(import->tracers);
    log_debug("a call to %s is not hooked: %s", import->symbol,
              stub ? "it has changed, or its module has no slack" : "all bindings are taken");
    return NULL;
}

/* Adds the binding if need be. 0 if it has no target, or there is no room. */
static uint64_t stub_for(uint64_t area, struct binding *bindings, const struct binding *binding)
{
    uint64_t index = binding->target ? bindings_intern(bindings, binding) : BINDING_COUNT;
    return index < BINDING_COUNT ? area + AREA_IMPORT_STUBS + index * IMPORT_STUB_SIZE : 0;
}

struct error *import_hooks_apply(const struct process *process, uint64_t area,
                                 struct import_plan *plan)
{
    guint slot_count = plan->slots->len, site_count = plan->call_sites->len;
    if (!slot_count)
        return NULL;
    struct binding bindings[BINDING_COUNT];
    TRY(process_read(process, area + AREA_BINDINGS, bindings, sizeof(bindings)));
    const struct import_slot *slots = (const struct import_slot *)(void *)plan->slots->data;
    const struct call_site *sites = (const struct call_site *)(void *)plan->call_sites->data;
    g_autofree uint64_t *stubs = g_new0(uint64_t, slot_count + site_count);
    for (guint i = 0; i < slot_count; i++)
        stubs[i] = stub_for(area, bindings, &slots[i].binding);
    for (guint i = 0; i < site_count; i++)
        stubs[slot_count + i] = stub_for(area, bindings, &sites[i].binding);
    TRY(process_write(process, area + AREA_BINDINGS, bindings, sizeof(bindings)));

    for (guint i = 0; i < slot_count; i++) {
        if (stubs[i]) {
            TRY(redirect(process, &slots[i], stubs[i], plan));
            continue;
        }
        const struct import *import = import_at(slots[i].binding.import);
        plan->missed |= tracers_of(&slots[i]);
        log_debug("a GOT slot for %s is not hooked: %s", import->symbol,
                  slots[i].binding.target ? "all bindings are taken" : "its target is ambiguous");
    }
    for (guint i = 0; i < site_count; i++)
        TRY(redirect_call(process, &sites[i], stubs[slot_count + i], plan));
    return NULL;
}
