#include "inject/hooks.h"

#include <inttypes.h>
#include <string.h>

#include "base/log.h"
#include "inject/area.h"

/* Of all functions together. The rest of the undo log is for entries and inlined copies. */
#define MAX_CALL_SITES 224

static void hook_clear(void *pointer)
{
    struct hook *hook = pointer;
    g_array_unref(hook->call_sites);
    g_array_unref(hook->got_slots);
}

/* Whether a symbol, a relocation or a table holds its address, before or after relocation. */
static bool address_is_in_data(const struct ruby_vm *vm, uint64_t function)
{
    size_t count;
    const struct elf_segment *segments = elf_image_segments(vm->image, &count);
    for (const struct elf_segment *segment = segments; segment < segments + count; segment++) {
        for (uint64_t at = -segment->address % 8; at + 8 <= segment->file_size; at += 8) {
            uint64_t word;
            memcpy(&word, segment->bytes + at, sizeof(word));
            if (word == function || word == vm->module->bias + function)
                return true;
        }
    }
    return false;
}

static bool is_inner_call(const struct hook_target *target, uint64_t operand)
{
    for (uint32_t i = 0; i < target->inner_call_count; i++) {
        if (target->inner_calls[i] == operand)
            return true;
    }
    return false;
}

/* Returns whether all references are such calls. */
static bool collect_call_sites(const GArray *references, struct hook *hook)
{
    bool all = true;
    for (guint i = 0; i < references->len; i++) {
        const struct code_reference *call = &g_array_index(references, struct code_reference, i);
        if (call->operand && !is_inner_call(&hook->target, call->operand))
            g_array_append_val(hook->call_sites, call->operand);
        all &= code_can_redirect(call);
    }
    return all;
}

static void collect_got_slots(const struct elf_image *image, uint64_t bias, struct hook *hook)
{
    size_t count;
    const struct elf_got_slot *slots = elf_image_got_slots(image, &count);
    for (size_t i = 0; i < count; i++) {
        uint64_t address = bias + slots[i].address;
        if (g_str_equal(slots[i].symbol, hook->target.got_symbol))
            g_array_append_val(hook->got_slots, address);
    }
}

static void collect_all_got_slots(const struct ruby_vm *vm, struct hook *hook)
{
    for (guint i = 0; i < vm->modules->len; i++) {
        const struct module *module = &g_array_index(vm->modules, struct module, i);
        SCOPED(elf_image) image = NULL;
        if (log_if_error(module_open_image(vm->process, module, &image, NULL), "GOT of %s",
                         module->path))
            collect_got_slots(image, module->bias, hook);
    }
}

/* prologue_find() looks for branches only in the function itself, and not in its cold part. */
static struct error *choose_entry(const struct ruby_vm *vm, struct hook *hook)
{
    const struct prologue *prologue = &hook->prologue;
    hook->at_entry = true;
    TRY(prologue_find(vm->image, hook->target.function, &hook->prologue));
    if (prologue->one_instruction)
        return NULL;
    g_autoptr(GArray) references = NULL;
    TRY(code_find_references(vm->image, prologue->address + 1, prologue->address + prologue->size,
                             &references));
    for (guint i = 0; i < references->len; i++) {
        if (g_array_index(references, struct code_reference, i).kind != REFERENCE_ADDRESS)
            return error_create("other code jumps into its first bytes");
    }
    return NULL;
}

static guint count_call_sites(const GArray *hooks)
{
    guint count = 0;
    for (guint i = 0; i < hooks->len; i++) {
        const struct hook *hook = &g_array_index(hooks, struct hook, i);
        count += hook_is_for_copies(&hook->target) ? 0 : hook->call_sites->len;
    }
    return count;
}

static struct error *choose_method(const struct ruby_vm *vm, const GArray *others,
                                   struct hook *hook)
{
    if (hook_is_for_copies(&hook->target)) {
        const struct inlined_copies *copies = &hook->target.copies;
        g_array_append_vals(hook->call_sites, copies->calls, copies->call_count);
        return NULL;
    }
    if (hook->target.imported) {
        collect_got_slots(vm->image, vm->module->bias, hook);
        return NULL;
    }
    uint64_t function = hook->target.function;
    /* JIT code and extensions can call whatever has its address taken, now or later. */
    hook->at_entry = !hook->target.got_symbol && address_is_in_data(vm, function);
    if (!hook->at_entry) {
        g_autoptr(GArray) references = NULL;
        TRY(code_find_references(vm->image, function, function + 1, &references));
        hook->at_entry = !collect_call_sites(references, hook) ||
                         (hook_counts_objects(&hook->target) && !hook->target.got_symbol &&
                          count_call_sites(others) + hook->call_sites->len > MAX_CALL_SITES);
    }
    if (hook->at_entry) {
        g_array_set_size(hook->call_sites, 0);
        return choose_entry(vm, hook);
    }
    if (hook->target.got_symbol)
        collect_all_got_slots(vm, hook);
    return NULL;
}

static GArray *hooks_create(void)
{
    GArray *hooks = g_array_new(FALSE, FALSE, sizeof(struct hook));
    g_array_set_clear_func(hooks, hook_clear);
    return hooks;
}

static struct hook hook_for(const struct hook_target *target)
{
    return (struct hook){.target = *target,
                         .call_sites = g_array_new(FALSE, FALSE, sizeof(uint64_t)),
                         .got_slots = g_array_new(FALSE, FALSE, sizeof(uint64_t))};
}

struct error *hooks_add(const struct ruby_vm *vm, const struct hook_target *target, GArray *hooks)
{
    struct hook hook = hook_for(target);
    struct error *error = choose_method(vm, hooks, &hook);
    if (error) {
        hook_clear(&hook);
        const char *name = ruby_vm_function_name(vm, target->function);
        return error_wrap(error, "cannot hook %s at 0x%" PRIx64 " in %s",
                          name ? name : "the function", target->function, vm->module->path);
    }
    g_array_append_val(hooks, hook);
    log_debug("hook for %s at 0x%" PRIx64 ": %s, %u call sites, %u GOT slots",
              hook_purpose(target->purpose), target->function, hook.at_entry ? "entry" : "no entry",
              hook.call_sites->len, hook.got_slots->len);
    return NULL;
}

struct error *hooks_choose(const struct ruby_vm *vm, GArray **result, struct error **no_allocator)
{
    g_autoptr(GArray) targets = NULL;
    TRY(ruby_find_hook_targets(vm, &targets, no_allocator));
    g_autoptr(GArray) hooks = hooks_create();
    const struct hook_target *all = (const struct hook_target *)(void *)targets->data;
    for (guint i = 0; i < targets->len && !*no_allocator; i++) {
        if (hook_counts_objects(&all[i]))
            *no_allocator = hooks_add(vm, &all[i], hooks);
    }
    if (*no_allocator)
        g_array_set_size(hooks, 0);
    for (guint i = 0; i < targets->len; i++) {
        if (!hook_counts_objects(&all[i]))
            TRY(hooks_add(vm, &all[i], hooks));
    }
    *result = g_steal_pointer(&hooks);
    return NULL;
}

/* A function that cannot be hooked is left out, since the others still see most stores. */
GArray *hooks_choose_stores(const struct ruby_vm *vm)
{
    g_autoptr(GArray) targets = ruby_find_store_targets(vm);
    GArray *hooks = hooks_create();
    for (guint i = 0; i < targets->len; i++) {
        struct hook hook = hook_for(&g_array_index(targets, struct hook_target, i));
        if (log_if_error(choose_entry(vm, &hook), "hooking %s",
                         ruby_vm_function_name(vm, hook.target.function)))
            g_array_append_val(hooks, hook);
        else
            hook_clear(&hook);
    }
    return hooks;
}

static uint64_t build_stub(struct code_buffer *buffer, const struct stub_site *site,
                           enum hook_kind kind, uint64_t function)
{
    struct agent_entries entries = site->entries;
    /* A forked child's gate is closed, but the first byte of the undo log is never zero. */
    bool is_for_child = kind == HOOK_FORKED || kind == HOOK_EXECUTING;
    uint64_t gate = is_for_child ? site->area + AREA_UNDO_LOG : site->gate;
    uint64_t code = site->area + AREA_CODE;
    uint64_t stub = function;
    if (entries.handlers[kind].after)
        stub = stub_after_call(buffer, gate, stub, code + entries.handlers[kind].after);
    if (entries.handlers[kind].before)
        stub = stub_before_call(buffer, gate, stub, code + entries.handlers[kind].before);

    uint64_t sampling = stub;
    if (kind == HOOK_RETURNS_OBJECT)
        sampling = stub_sampling_objects(buffer, &site->sampling, stub, function);
    else if (kind == HOOK_TRANSIENT_HEAP)
        sampling = stub_sampling_transient(buffer, &site->sampling, stub, function);
    return site->is_sparse ? sampling : stub;
}

static void add_code_patch(const struct ruby_vm *vm, struct patch patch, GArray *patches)
{
    /* The image has these bytes, since they were disassembled. */
    memcpy(patch.original, elf_image_bytes(vm->image, patch.address - vm->module->bias, patch.size),
           patch.size);
    g_array_append_val(patches, patch);
}

static void build_hook(const struct ruby_vm *vm, const struct hook *hook,
                       const struct stub_site *site, struct hook_code *code)
{
    struct code_buffer buffer = {site->start, code->stubs};
    struct module_code module = ruby_vm_code(vm);
    uint64_t original = module.bias + hook->target.function;
    if (hook->at_entry)
        original = stub_for_prologue(&buffer, &module, &hook->prologue);
    else if (hook->target.imported)
        original = stub_far_jump(&buffer, hook->target.imported);
    uint64_t stub = build_stub(&buffer, site, hook->target.purpose, original);

    if (hook->at_entry) {
        struct patch jump = patch_jump(module.bias + hook->prologue.address, stub);
        add_code_patch(vm, jump, code->patches);
        struct moved_code moved = {jump.address + 1, jump.address + jump.size, original + 1};
        if (!hook->prologue.one_instruction)
            g_array_append_val(code->moved, moved);
        for (uint32_t i = 0; i < hook->target.inner_call_count; i++) {
            uint64_t operand = module.bias + hook->target.inner_calls[i];
            add_code_patch(vm, patch_branch_operand(operand, original), code->patches);
        }
    }
    for (guint i = 0; i < hook->call_sites->len; i++) {
        uint64_t operand = module.bias + g_array_index(hook->call_sites, uint64_t, i);
        add_code_patch(vm, patch_branch_operand(operand, stub), code->patches);
    }
    for (uint32_t i = 0; i < hook->target.copies.branch_count; i++)
        add_code_patch(vm, patch_slow_branch(&hook->target.copies.branches[i], module.bias),
                       code->patches);
    for (guint i = 0; i < hook->got_slots->len; i++) {
        struct patch slot = {.address = g_array_index(hook->got_slots, uint64_t, i),
                             .size = sizeof(stub)};
        memcpy(slot.replacement, &stub, sizeof(stub));
        g_array_append_val(code->patches, slot);
    }
}

struct error *hook_code_build(const struct ruby_vm *vm, const GArray *hooks,
                              const struct stub_site *site, struct hook_code **result)
{
    SCOPED(hook_code) code = g_new(struct hook_code, 1);
    *code = (struct hook_code){g_byte_array_new(), g_array_new(FALSE, FALSE, sizeof(struct patch)),
                               g_array_new(FALSE, FALSE, sizeof(struct moved_code))};
    for (guint i = 0; i < hooks->len; i++)
        build_hook(vm, &g_array_index(hooks, struct hook, i), site, code);
    if (code->stubs->len > site->end - site->start || code->patches->len > UNDO_LOG_CAPACITY)
        return error_create("%s needs %u patches, which is more than memprof has room for",
                            vm->module->path, code->patches->len);
    *result = g_steal_pointer(&code);
    return NULL;
}

void hook_code_destroy(struct hook_code *code)
{
    g_byte_array_unref(code->stubs);
    g_array_unref(code->patches);
    g_array_unref(code->moved);
    g_free(code);
}
