#include "inject/plan.h"

#include <inttypes.h>

#include "base/log.h"
#include "base/sentences.h"
#include "process/headroom.h"

struct error *plan_create(struct process *process, struct plan **result)
{
    SCOPED(plan) plan = g_new0(struct plan, 1);
    plan->process = process;
    plan->limits = sentences_create();
    TRY(maps_read(process, &plan->maps));
    TRY(areas_find(process, plan->maps, &plan->areas));
    TRY(ruby_vm_find(process, plan->maps, &plan->vm));
    *result = g_steal_pointer(&plan);
    return NULL;
}

/* In a program, link-time optimisation can inline an exported function into all its callers. */
static bool is_never_called(const struct ruby_vm *vm, const struct hook *hook)
{
    uint64_t function = hook->target.function;
    g_autoptr(GArray) calls = NULL;
    return vm->module->is_program &&
           log_if_error(code_find_references(vm->image, function, function + 1, &calls),
                        "looking for the calls to 0x%" PRIx64, function) &&
           !calls->len;
}

void plan_note_limits(struct plan *plan)
{
    uint32_t missed = 0;
    for (guint i = 0; i < plan->hooks->len; i++) {
        const struct hook *hook = &g_array_index(plan->hooks, struct hook, i);
        missed += hook->target.copies.missed;
        if (hook->target.purpose == HOOK_VM_EXITING && is_never_called(plan->vm, hook))
            sentences_add(plan->limits, "retained objects are not counted at exit, "
                                        "since the function that shows it is inlined");
        if (hook->target.purpose == HOOK_FORKED && is_never_called(plan->vm, hook))
            sentences_add(plan->limits, "a forked child may be missed without a warning, "
                                        "since the function that shows it is inlined");
    }
    if (missed)
        sentences_add(plan->limits,
                      "%u of the allocator's inlined copies may make objects "
                      "unseen; a report says how many it missed",
                      missed);
    if (plan->buffers.obstacle)
        sentences_add(plan->limits, "the bytes outside objects' slots are not counted, since %s",
                      plan->buffers.obstacle);
}

struct error *plan_complete(struct plan *plan)
{
    plan->old_import_hooks = import_hooks_find(plan->process, plan->vm->modules, plan->areas);
    g_array_append_vals(plan->process->patches, plan->old_import_hooks->data,
                        plan->old_import_hooks->len);
    ruby_vm_find_debug_file(plan->vm);
    TRY(ruby_describe(plan->vm, &plan->findings));
    SCOPED(error) no_allocator = NULL;
    SCOPED(error) error = hooks_choose(plan->vm, &plan->hooks, &no_allocator);
    if (no_allocator && !plan->may_lack_allocators)
        return error_of_kind(ERROR_NO_ALLOCATOR,
                             "%s; `leaks`, `heap`, `why`, `dump` and `maps` work without it",
                             no_allocator->message);
    TRY(g_steal_pointer(&error));
    /* Every exec passes this. Without it, a child that execs at once is reported as missed. */
    struct hook_target exec = {.function = ruby_vm_symbol(plan->vm, "rb_execarg_run_options"),
                               .purpose = HOOK_EXECUTING};
    if (exec.function)
        log_if_error(hooks_add(plan->vm, &exec, plan->hooks), "hooking exec");
    struct buffer_findings *buffers = &plan->buffers;
    *buffers = ruby_find_buffers(plan->vm);
    struct hook_target transient = {.function = buffers->transient_allocator,
                                    .purpose = HOOK_TRANSIENT_HEAP};
    if (transient.function &&
        !log_if_error(hooks_add(plan->vm, &transient, plan->hooks), "hooking the transient heap"))
        buffers->obstacle = "the allocator of the transient heap cannot be hooked";
    return NULL;
}

void plan_destroy(struct plan *plan)
{
    if (plan->old_import_hooks)
        g_array_unref(plan->old_import_hooks);
    if (plan->hooks)
        g_array_unref(plan->hooks);
    g_ptr_array_unref(plan->limits);
    g_free(plan->findings.dwarf_problem);
    if (plan->vm)
        ruby_vm_destroy(plan->vm);
    if (plan->areas)
        g_array_unref(plan->areas);
    if (plan->maps)
        g_array_unref(plan->maps);
    g_free(plan);
}

struct error *areas_check_idle(const struct process *process, const GArray *areas)
{
    const struct area *area = areas_recording(areas);
    pid_t pid = process->pid;
    if (area && area->control.gate)
        return error_create("process %d is already attached; `memprof report %d` shows its "
                            "recording and `memprof detach %d` ends it",
                            pid, pid, pid);
    if (area)
        return error_create("the last recording of process %d has ended but is not saved yet; "
                            "run `memprof detach %d` first",
                            pid, pid);
    return NULL;
}

struct error *plan_check_obstacles(const struct plan *plan, uint64_t max_memory)
{
    TRY(areas_check_idle(plan->process, plan->areas));
    for (guint i = 0; i < plan->areas->len; i++) {
        const struct undo_log *undo_log = &g_array_index(plan->areas, struct area, i).undo_log;
        if (undo_log->max_memory == max_memory && undo_log->tables)
            return headroom_check(plan->process, 0);
    }
    return headroom_check(plan->process, max_memory);
}
