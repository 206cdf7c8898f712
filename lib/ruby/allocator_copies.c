#include "ruby/allocator_copies.h"

#include <inttypes.h>

#include "base/fault.h"
#include "base/log.h"
#include "ruby/allocators.h"

#define MAX_CALLERS 4096
/* Each needs a stub, and a patch for every call to it. */
#define MAX_ENTRIES 20

struct search {
    const struct ruby_vm *vm;
    GArray *callers; /* struct allocating_code */
    /* The slow paths that some fast path goes round. Ruby 3 has one that is always taken. */
    GHashTable *bypassed;
    bool knows_branches;     /* some were found, so their form is one that memprof knows */
    bool all_return_objects; /* as in every build without link-time optimisation */
    GArray *entries;         /* struct elf_function */
    GArray *slow_hooks;      /* struct hook_target, one for each slow path */
};

static void caller_clear(void *item)
{
    struct allocating_code *caller = item;
    g_array_unref(caller->calls);
    g_array_unref(caller->branches);
}

static struct allocating_code *caller_at(const struct search *search, guint index)
{
    return &g_array_index(search->callers, struct allocating_code, index);
}

static const struct code_reference *call_at(const struct allocating_code *caller, guint index)
{
    return &g_array_index(caller->calls, struct code_reference, index);
}

static bool stores_object(const struct ruby_vm *vm, uint64_t entry)
{
    return entry == ruby_vm_symbol(vm, "rb_alloc_tmp_buffer_with_count") ||
           entry == ruby_vm_symbol(vm, "rb_alloc_tmp_buffer");
}

/* These return the one object that they make, however they were compiled. */
static bool is_known_allocator(const struct ruby_vm *vm, uint64_t function)
{
    static const char *const names[] = {"rb_wb_protected_newobj_of", "rb_ec_wb_protected_newobj_of",
                                        "rb_imemo_new", "rb_data_object_wrap",
                                        "rb_data_typed_object_wrap"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        if (function == ruby_vm_symbol(vm, names[i]))
            return true;
    }
    return false;
}

static void add_call(struct search *search, const struct code_reference *call)
{
    guint i = 0;
    while (i < search->callers->len && caller_at(search, i)->function.start != call->function.start)
        i++;
    if (i == search->callers->len) {
        struct allocating_code caller = {call->function,
                                         g_array_new(FALSE, FALSE, sizeof(struct code_reference)),
                                         g_array_new(FALSE, FALSE, sizeof(struct slow_branch))};
        g_array_append_val(search->callers, caller);
    }
    g_array_append_val(caller_at(search, i)->calls, *call);
    search->all_return_objects &= stores_object(search->vm, call->function.start) ||
                                  code_returns_result(search->vm->image, call);
}

static struct error *find_callers(struct search *search, const GArray *slow_paths)
{
    guint total = 0;
    for (guint i = 0; i < slow_paths->len; i++) {
        uint64_t start = g_array_index(slow_paths, struct elf_function, i).start;
        g_autoptr(GArray) calls = NULL;
        TRY(code_find_references(search->vm->image, start, start + 1, &calls));
        total += calls->len;
        for (guint k = 0; k < calls->len && total <= MAX_CALLERS; k++)
            add_call(search, &g_array_index(calls, struct code_reference, k));
        struct hook_target hook = {.function = start, .purpose = HOOK_RETURNS_OBJECT};
        g_array_append_val(search->slow_hooks, hook);
    }
    bool plausible = total > 0 && total <= MAX_CALLERS;
    for (guint i = 0; plausible && i < search->callers->len; i++)
        plausible = !has_function(slow_paths, caller_at(search, i)->function.start);
    if (!plausible)
        return error_create("it was compiled in a way that memprof does not know (%u slow paths "
                            "with %u calls)",
                            slow_paths->len, total);
    return NULL;
}

/* A slow path begins by testing `during_gc`, and each copy leaves its fast path if that is set. */
static void find_branches(struct search *search, struct elf_function slow_path)
{
    struct member_bit during_gc = code_first_tested_bit(search->vm->image, slow_path);
    log_debug("allocators: during_gc is the flag 0x%" PRIx64 " at offset %" PRId64, during_gc.mask,
              during_gc.offset);
    for (guint i = 0; !fault_is_set("no-slow-branches") && i < search->callers->len; i++) {
        struct allocating_code *caller = caller_at(search, i);
        code_find_slow_branches(search->vm->image, during_gc, caller);
        for (guint k = 0; k < caller->branches->len; k++) {
            const struct slow_branch *branch =
                &g_array_index(caller->branches, struct slow_branch, k);
            if (!branch->calls[1])
                g_hash_table_add(
                    search->bypassed,
                    GSIZE_TO_POINTER(allocating_call_at(caller, branch->calls[0])->target));
            search->knows_branches = true;
        }
    }
}

static bool branch_leads_to(const struct slow_branch *branch, const struct code_reference *call)
{
    for (size_t i = 0; i < G_N_ELEMENTS(branch->calls); i++) {
        if (branch->calls[i] == call->next)
            return true;
    }
    return false;
}

/* Whether all objects of this copy pass through its call, once the branches are forced. */
static bool can_force(const struct search *search, const struct allocating_code *caller,
                      const struct code_reference *call)
{
    for (guint i = 0; i < caller->branches->len; i++) {
        if (branch_leads_to(&g_array_index(caller->branches, struct slow_branch, i), call))
            return true;
    }
    return search->knows_branches &&
           !g_hash_table_contains(search->bypassed, GSIZE_TO_POINTER(call->target));
}

static bool can_force_all(const struct search *search, const struct allocating_code *caller)
{
    for (guint i = 0; i < caller->calls->len; i++) {
        if (!can_force(search, caller, call_at(caller, i)))
            return false;
    }
    return true;
}

/*
 * NULL if the function can be hooked as an entry. The agent reads an entry's result as the new
 * object, so any other result could crash it. Treating it as a copy is always safe, but slower,
 * since the slow path takes a lock.
 */
static const char *why_no_entry(const struct search *search, const struct allocating_code *caller)
{
    const struct elf_image *image = search->vm->image;
    if (stores_object(search->vm, caller->function.start))
        return NULL;
    if (search->all_return_objects)
        return can_force_all(search, caller) ? code_why_no_allocator(image, caller, true) : NULL;

    if (!can_force_all(search, caller))
        return is_known_allocator(search->vm, caller->function.start)
                   ? NULL
                   : "its fast path is not understood";
    if (!caller->branches->len)
        return "it has no fast path";
    /*
     * A later call could raise, and the object would go uncounted. The general allocators in gc.c,
     * which alone choose between the slow paths, only finish the object.
     */
    bool is_general = call_at(caller, 0)->target != call_at(caller, caller->calls->len - 1)->target;
    const char *flaw = code_why_no_allocator(image, caller, is_general);
    if (flaw)
        return flaw;
    struct prologue prologue;
    if (!log_if_error(prologue_find(image, caller->function.start, &prologue), "allocators"))
        return "its start cannot be patched";
    return search->entries->len < MAX_ENTRIES ? NULL : "there are too many allocators";
}

static struct hook_target *hook_of(const struct search *search, const struct code_reference *call)
{
    struct hook_target *hook = &g_array_index(search->slow_hooks, struct hook_target, 0);
    while (hook->function != call->target)
        hook++;
    return hook;
}

static void add_copy(struct search *search, const struct allocating_code *caller,
                     const struct code_reference *call)
{
    struct inlined_copies *copies = &hook_of(search, call)->copies;
    if (!code_can_redirect(call) || copies->call_count == MAX_INLINED_COPIES) {
        copies->missed++;
        return;
    }
    copies->calls[copies->call_count++] = call->operand;
    bool is_whole = can_force(search, caller, call);
    for (guint i = 0; i < caller->branches->len; i++) {
        const struct slow_branch *branch = &g_array_index(caller->branches, struct slow_branch, i);
        if (branch->calls[0] == call->next && copies->branch_count == MAX_INLINED_COPIES)
            is_whole = false;
        else if (branch->calls[0] == call->next)
            copies->branches[copies->branch_count++] = *branch;
    }
    copies->missed += !is_whole;
}

static struct error *add_caller(struct search *search, const struct allocating_code *caller)
{
    const char *flaw = why_no_entry(search, caller);
    const char *name = ruby_vm_function_name(search->vm, caller->function.start);
    log_debug("allocators: %s at 0x%" PRIx64 " (%s), with %u calls and %u branches to them%s%s",
              flaw ? "inlined copy" : "entry", caller->function.start, name ? name : "no symbol",
              caller->calls->len, caller->branches->len, flaw ? ": " : "", flaw ? flaw : "");
    for (guint i = 0; flaw && i < caller->calls->len; i++)
        add_copy(search, caller, call_at(caller, i));
    /* A function whose fast path was not seen may be the cold part of one. */
    if (!flaw && caller->branches->len)
        g_array_append_val(search->entries, caller->function);
    else if (!flaw)
        TRY(add_whole_function(search->vm->image, caller->function, search->entries));
    return NULL;
}

struct error *allocator_copies_add_targets(const struct ruby_vm *vm, const GArray *slow_paths,
                                           GArray *targets)
{
    g_autoptr(GArray) callers = g_array_new(FALSE, FALSE, sizeof(struct allocating_code));
    g_array_set_clear_func(callers, caller_clear);
    g_autoptr(GHashTable) bypassed = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) entries = g_array_new(FALSE, FALSE, sizeof(struct elf_function));
    g_autoptr(GArray) slow_hooks = g_array_new(FALSE, FALSE, sizeof(struct hook_target));
    struct search search = {.vm = vm,
                            .callers = callers,
                            .bypassed = bypassed,
                            .all_return_objects = true,
                            .entries = entries,
                            .slow_hooks = slow_hooks};
    TRY(find_callers(&search, slow_paths));
    find_branches(&search, g_array_index(slow_paths, struct elf_function, 0));
    for (guint i = 0; i < callers->len; i++)
        TRY(add_caller(&search, caller_at(&search, i)));

    uint64_t left_out =
        fault_is_set("miss-data-objects") ? ruby_vm_symbol(vm, "rb_data_object_wrap") : 0;
    for (guint i = 0; i < entries->len; i++) {
        uint64_t entry = g_array_index(entries, struct elf_function, i).start;
        if (entry != left_out)
            hook_targets_add(targets, entry,
                             stores_object(vm, entry) ? HOOK_STORES_OBJECT : HOOK_RETURNS_OBJECT);
    }
    for (guint i = 0; i < slow_hooks->len; i++) {
        const struct hook_target *hook = &g_array_index(slow_hooks, struct hook_target, i);
        if (hook_is_for_copies(hook))
            g_array_append_val(targets, *hook);
    }
    return NULL;
}
