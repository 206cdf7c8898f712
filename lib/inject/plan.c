#include "inject/plan.h"

#include "base/log.h"
#include "process/headroom.h"

struct error *plan_create(struct process *process, struct plan **result)
{
    SCOPED(plan) plan = g_new0(struct plan, 1);
    plan->process = process;
    TRY(maps_read(process, &plan->maps));
    TRY(areas_find(process, plan->maps, &plan->areas));
    TRY(ruby_vm_find(process, plan->maps, &plan->vm));
    *result = g_steal_pointer(&plan);
    return NULL;
}

struct error *plan_complete(struct plan *plan)
{
    plan->old_import_hooks = import_hooks_find(plan->process, plan->vm->modules, plan->areas);
    g_array_append_vals(plan->process->patches, plan->old_import_hooks->data,
                        plan->old_import_hooks->len);
    ruby_vm_find_debug_file(plan->vm);
    TRY(ruby_describe(plan->vm, &plan->findings));
    TRY(hooks_choose(plan->vm, &plan->hooks));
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
