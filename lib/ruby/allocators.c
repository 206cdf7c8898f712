#include "ruby/allocators.h"

#include <inttypes.h>

#include "base/fault.h"
#include "base/log.h"
#include "ruby/allocator_copies.h"
#include "ruby/backend.h"
#include "ruby/versions.h"

#define MAX_FUNCTIONS 32

bool ruby_allocates_through_newobj(const struct ruby_vm *vm)
{
    return !vm->series && ruby_vm_symbol(vm, "rb_newobj") &&
           !image_find_text(vm->image, SLOW_PATH_MESSAGE);
}

bool has_function(const GArray *functions, uint64_t start)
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

struct error *add_whole_function(const struct elf_image *image, struct elf_function part,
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
    for (guint i = 0; references && i < references->len && functions->len <= MAX_FUNCTIONS; i++)
        TRY(add_whole_function(image, g_array_index(references, struct code_reference, i).function,
                               functions));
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
    bool can_redirect =
        call->operand > call->function.start + PATCH_MAX_SIZE && code_can_redirect(call);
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
                if (call->target == all[inner].function && !hook_is_for_copies(&all[inner]) &&
                    code_returns_result(vm->image, call))
                    TRY(note_inner_call(call, &all[inner]));
            }
        }
    }
    return NULL;
}

static struct error *add_allocators(const struct ruby_vm *vm, GArray *targets)
{
    g_autoptr(GArray) slow_paths = g_array_new(FALSE, FALSE, sizeof(struct elf_function));
    if (!fault_is_set("no-allocator"))
        TRY(functions_with_text(vm->image, SLOW_PATH_MESSAGE, slow_paths));
    log_debug("allocators: there are %u slow paths", slow_paths->len);
    if (slow_paths->len > MAX_FUNCTIONS)
        return error_create(
            "it was compiled in a way that memprof does not know (over %d slow paths)",
            MAX_FUNCTIONS);
    TRY(allocator_copies_add_targets(vm, slow_paths, targets));
    return find_inner_calls(vm, targets);
}

struct error *yarv_add_hook_targets(const struct ruby_vm *vm, GArray *targets,
                                    struct error **no_allocator)
{
    if (ruby_allocates_through_newobj(vm)) {
        log_debug("allocators: this VM has no slow path, so only rb_newobj is hooked");
        struct hook_target only = {.function = ruby_vm_symbol(vm, "rb_newobj"),
                                   .purpose = HOOK_RETURNS_OBJECT,
                                   .got_symbol = "rb_newobj"};
        g_array_append_val(targets, only);
        return NULL;
    }
    *no_allocator =
        error_wrap(add_allocators(vm, targets), "cannot hook the allocator of Ruby %s in %s",
                   vm->version, vm->module->path);
    if (*no_allocator)
        g_array_set_size(targets, 0);
    TRY(add_compaction_target(vm, targets));
    hook_targets_add(targets, ruby_vm_symbol(vm, "ruby_sig_finalize"), HOOK_VM_EXITING);
    hook_targets_add(targets, ruby_vm_symbol(vm, "rb_thread_atfork"), HOOK_FORKED);
    return NULL;
}

struct error *ruby_find_hook_targets(const struct ruby_vm *vm, GArray **result,
                                     struct error **no_allocator)
{
    g_autoptr(GArray) targets = g_array_new(FALSE, FALSE, sizeof(struct hook_target));
    TRY(ruby_backend(vm->series)->add_hook_targets(vm, targets, no_allocator));
    *result = g_steal_pointer(&targets);
    return NULL;
}

/* A GC can start inside each of these, so the heap is whole where they begin. */
static void add_exported_allocators(const struct ruby_vm *vm, GArray *addresses)
{
    static const char *const names[] = {"rb_wb_protected_newobj_of",
                                        "rb_imemo_new",
                                        "rb_data_typed_object_wrap",
                                        "rb_data_typed_object_zalloc",
                                        "rb_obj_alloc",
                                        "rb_str_new",
                                        "rb_str_buf_new",
                                        "rb_ary_new",
                                        "rb_ary_new_capa",
                                        "rb_hash_new"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        uint64_t address = ruby_vm_function(vm, names[i]);
        if (address)
            g_array_append_val(addresses, address);
    }
}

struct error *ruby_find_safe_points(const struct ruby_vm *vm, GArray *allocators,
                                    uint64_t *compacting)
{
    g_autoptr(GArray) targets = NULL;
    struct error *no_allocator = NULL;
    struct error *error = ruby_find_hook_targets(vm, &targets, &no_allocator);
    if (!log_if_error(no_allocator, "snapshot: threads stop only at exported functions"))
        add_exported_allocators(vm, allocators);
    TRY(error);
    for (guint i = 0; i < targets->len; i++) {
        const struct hook_target *target = &g_array_index(targets, struct hook_target, i);
        uint64_t address = vm->module->bias + target->function;
        if (hook_counts_objects(target))
            g_array_append_val(allocators, address);
        else if (target->purpose == HOOK_LOCATING_OBJECT)
            *compacting = address;
    }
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
    for (size_t i = 0; i < G_N_ELEMENTS(functions); i++)
        hook_targets_add(targets, ruby_vm_symbol(vm, functions[i].name), functions[i].kind);
    return targets;
}
