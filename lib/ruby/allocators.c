#include "ruby/allocators.h"

#include <inttypes.h>

#include "base/fault.h"
#include "base/log.h"
#include "ruby/backend.h"
#include "ruby/versions.h"

#define MAX_ENTRIES 32

bool ruby_allocates_through_newobj(const struct ruby_vm *vm)
{
    return !vm->series && ruby_vm_symbol(vm, "rb_newobj") &&
           !image_find_text(vm->image, SLOW_PATH_MESSAGE);
}

static bool has_function(const GArray *functions, uint64_t start)
{
    for (guint i = 0; i < functions->len; i++) {
        if (g_array_index(functions, struct elf_function, i).start == start)
            return true;
    }
    return false;
}

static void add_function(GArray *functions, struct elf_function function)
{
    if (!has_function(functions, function.start))
        g_array_append_val(functions, function);
}

/* A part that never returns is a function's .cold section, so add the functions that jump to it. */
static struct error *add_whole_function(const struct elf_image *image, struct elf_function part,
                                        GArray *functions)
{
    if (code_has_return(image, part)) {
        add_function(functions, part);
        return NULL;
    }
    g_autoptr(GArray) references = NULL;
    TRY(code_find_references(image, part.start, part.end, &references));
    for (guint i = 0; i < references->len; i++)
        add_function(functions, g_array_index(references, struct code_reference, i).function);
    return NULL;
}

struct error *functions_with_text(const struct elf_image *image, const char *text,
                                  GArray *functions)
{
    uint64_t message = image_find_text(image, text);
    log_debug("allocators: the message \"%s\" was %s", text, message ? "found" : "not found");
    g_autoptr(GArray) references = NULL;
    if (message)
        TRY(code_find_references(image, message, message + 1, &references));
    for (guint i = 0; references && i < references->len && functions->len <= MAX_ENTRIES; i++)
        TRY(add_whole_function(image, g_array_index(references, struct code_reference, i).function,
                               functions));
    return NULL;
}

static bool stores_object(const struct ruby_vm *vm, uint64_t entry)
{
    return entry == ruby_vm_symbol(vm, "rb_alloc_tmp_buffer_with_count") ||
           entry == ruby_vm_symbol(vm, "rb_alloc_tmp_buffer");
}

static struct error *add_entries(const struct ruby_vm *vm, uint64_t slow_path, GArray *entries)
{
    g_autoptr(GArray) calls = NULL;
    TRY(code_find_references(vm->image, slow_path, slow_path + 1, &calls));
    for (guint i = 0; i < calls->len && entries->len <= MAX_ENTRIES; i++) {
        const struct code_reference *call = &g_array_index(calls, struct code_reference, i);
        /* The agent reads an entry's result as the new object, so anything else could crash it. */
        if (!stores_object(vm, call->function.start) && !code_returns_result(vm->image, call))
            return error_create("the function at 0x%" PRIx64 " allocates an object but does not "
                                "return it; link-time optimisation can do that",
                                call->function.start);
        TRY(add_whole_function(vm->image, call->function, entries));
    }
    return NULL;
}

static void log_functions(const struct ruby_vm *vm, const char *role, const GArray *functions)
{
    for (guint i = 0; log_is_on() && i < functions->len; i++) {
        uint64_t start = g_array_index(functions, struct elf_function, i).start;
        const char *name = ruby_vm_function_name(vm, start);
        log_debug("allocators: %s at 0x%" PRIx64 " (%s)", role, start, name ? name : "no symbol");
    }
}

static struct error *find_entries(const struct ruby_vm *vm, GArray *entries)
{
    g_autoptr(GArray) slow_paths = g_array_new(FALSE, FALSE, sizeof(struct elf_function));
    TRY(functions_with_text(vm->image, SLOW_PATH_MESSAGE, slow_paths));
    log_functions(vm, "slow path", slow_paths);
    bool plausible = slow_paths->len <= MAX_ENTRIES;
    for (guint i = 0; plausible && i < slow_paths->len; i++)
        TRY(add_entries(vm, g_array_index(slow_paths, struct elf_function, i).start, entries));

    log_functions(vm, "entry", entries);
    plausible &= entries->len > 0 && entries->len <= MAX_ENTRIES;
    for (guint i = 0; i < entries->len; i++)
        plausible &=
            !has_function(slow_paths, g_array_index(entries, struct elf_function, i).start);
    if (!plausible)
        return error_create("it was compiled in a way that memprof does not know (%u slow paths "
                            "with %u callers)",
                            slow_paths->len, entries->len);
    return NULL;
}

void hook_targets_add(GArray *targets, uint64_t function, enum hook_kind purpose)
{
    struct hook_target target = {.function = function, .purpose = purpose};
    if (function)
        g_array_append_val(targets, target);
}

static struct error *add_compaction_target(const struct ruby_vm *vm, GArray *targets)
{
    if (!version_traits(vm->series).compacts_behind_barrier) {
        hook_targets_add(targets, ruby_vm_symbol(vm, "rb_gc_location"), HOOK_LOCATING_OBJECT);
        return NULL;
    }
    struct hook_target target = {.purpose = HOOK_SIGNAL_ACTION,
                                 .got_symbol = "sigaction",
                                 .imported = ruby_vm_import(vm, "sigaction")};
    /* A program that has libc linked in. */
    if (!target.imported)
        target = (struct hook_target){.function = ruby_vm_symbol(vm, "sigaction"),
                                      .purpose = HOOK_SIGNAL_ACTION};
    if (!target.imported && !target.function)
        return error_create("cannot find the calls to sigaction in %s, which show when it compacts "
                            "its heap",
                            vm->module->path);
    g_array_append_val(targets, target);
    return NULL;
}

static struct error *note_inner_call(const struct code_reference *call, struct hook_target *inner)
{
    /* The outer function's own hook may overwrite its first bytes, so the call must lie later. */
    bool can_redirect = call->operand > call->function.start + PATCH_MAX_SIZE &&
                        call->operand % PAGE_BYTES <= PAGE_BYTES - sizeof(uint32_t);
    if (!can_redirect || inner->inner_call_count == MAX_INNER_CALLS)
        return error_create("the allocator at 0x%" PRIx64 " hands on objects from the one at "
                            "0x%" PRIx64 ", so they would be counted twice",
                            call->function.start, call->target);
    inner->inner_calls[inner->inner_call_count++] = call->operand;
    return NULL;
}

/* Where one entry returns another's object, that call must bypass the inner hook. */
static struct error *find_inner_calls(const struct ruby_vm *vm, GArray *targets)
{
    struct hook_target *all = (struct hook_target *)targets->data;
    for (guint outer = 0; outer < targets->len; outer++) {
        g_autoptr(GArray) operands = code_list_operands(vm->image, all[outer].function);
        for (guint i = 0; i < operands->len; i++) {
            const struct code_reference *call = &g_array_index(operands, struct code_reference, i);
            for (guint inner = 0; inner < targets->len; inner++) {
                if (call->target == all[inner].function && code_returns_result(vm->image, call))
                    TRY(note_inner_call(call, &all[inner]));
            }
        }
    }
    return NULL;
}

static struct error *add_inlined_allocators(const struct ruby_vm *vm, GArray *targets)
{
    g_autoptr(GArray) entries = g_array_new(FALSE, FALSE, sizeof(struct elf_function));
    TRY(error_wrap(find_entries(vm, entries), "cannot find the allocator of Ruby %s in %s",
                   vm->version, vm->module->path));
    uint64_t left_out =
        fault_is_set("miss-data-objects") ? ruby_vm_symbol(vm, "rb_data_object_wrap") : 0;
    for (guint i = 0; i < entries->len; i++) {
        uint64_t entry = g_array_index(entries, struct elf_function, i).start;
        if (entry != left_out)
            hook_targets_add(targets, entry,
                             stores_object(vm, entry) ? HOOK_STORES_OBJECT : HOOK_RETURNS_OBJECT);
    }
    TRY(error_wrap(find_inner_calls(vm, targets), "cannot hook Ruby %s in %s", vm->version,
                   vm->module->path));
    TRY(add_compaction_target(vm, targets));
    hook_targets_add(targets, ruby_vm_symbol(vm, "ruby_sig_finalize"), HOOK_VM_EXITING);
    hook_targets_add(targets, ruby_vm_symbol(vm, "rb_thread_atfork"), HOOK_FORKED);
    return NULL;
}

struct error *yarv_add_hook_targets(const struct ruby_vm *vm, GArray *targets)
{
    if (!ruby_allocates_through_newobj(vm))
        return add_inlined_allocators(vm, targets);
    log_debug("allocators: this VM has no slow path, so only rb_newobj is hooked");
    struct hook_target only = {.function = ruby_vm_symbol(vm, "rb_newobj"),
                               .purpose = HOOK_RETURNS_OBJECT,
                               .got_symbol = "rb_newobj"};
    g_array_append_val(targets, only);
    return NULL;
}

struct error *ruby_find_hook_targets(const struct ruby_vm *vm, GArray **result)
{
    g_autoptr(GArray) targets = g_array_new(FALSE, FALSE, sizeof(struct hook_target));
    TRY(ruby_backend(vm->series)->add_hook_targets(vm, targets));
    *result = g_steal_pointer(&targets);
    return NULL;
}

/* The write barrier misses Strings and immediates, which is why the others are needed. */
GArray *ruby_find_store_targets(const struct ruby_vm *vm)
{
    static const struct {
        const char *name;
        enum hook_kind kind;
    } functions[] = {{"rb_gc_writebarrier", HOOK_WRITE_BARRIER},
                     {"rb_ary_push", HOOK_APPENDING},
                     {"rb_ary_cat", HOOK_APPENDING},
                     {"rb_ary_concat", HOOK_APPENDING},
                     {"rb_str_concat", HOOK_APPENDING},
                     {"rb_str_buf_append", HOOK_APPENDING},
                     {"rb_str_cat", HOOK_APPENDING},
                     {"rb_ary_store", HOOK_SETTING},
                     {"rb_hash_aset", HOOK_SETTING},
                     {"rb_thread_local_aset", HOOK_SETTING}};
    GArray *targets = g_array_new(FALSE, FALSE, sizeof(struct hook_target));
    /* The hooks read frames, and must know that they hold the GVL. */
    if (!version_is_tested(vm->series) || !ruby_vm_symbol(vm, functions[0].name))
        return targets;
    for (size_t i = 0; i < G_N_ELEMENTS(functions); i++) {
        struct hook_target target = {.function = ruby_vm_symbol(vm, functions[i].name),
                                     .purpose = functions[i].kind};
        if (target.function)
            g_array_append_val(targets, target);
    }
    return targets;
}
