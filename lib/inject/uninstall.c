#include "inject/uninstall.h"

#include "base/log.h"
#include "inject/import_hooks.h"
#include "inject/shared_memory.h"
#include "inject/slack.h"
#include "process/seccomp.h"

struct work {
    struct removal *removal;
    GArray *areas;
    GArray *slacks;
    GArray *import_hooks;
    struct seccomp_check seccomp;
    bool may_call;
};

static struct error *uninstall_area(struct hold *hold, const struct work *work, struct area *area)
{
    TRY(area_read(hold->process, area->address, area));
    TRY(area_restore_patches(hold->process, area));
    if (work->removal->keep_recording && area->control.recording_id)
        return NULL;
    /* A filter can be added at any time. Memory that stays is better than a call that kills. */
    if (work->may_call &&
        log_if_error(seccomp_check_thread(&work->seccomp, hold->process, hold_runner(hold)->id),
                     "keeping the tables' memory"))
        return shared_memory_release(hold, area);
    work->removal->memory_stays |= area->undo_log.tables_in_use;
    return area_forget_recording(hold->process, area);
}

static struct error *uninstall_held(struct hold *hold, void *context)
{
    const struct work *work = context;
    TRY(import_hooks_restore(hold->process, work->import_hooks));
    for (guint i = 0; i < work->areas->len; i++)
        TRY(uninstall_area(hold, work, &g_array_index(work->areas, struct area, i)));
    return slacks_restore(hold, work->slacks);
}

struct error *inject_uninstall(struct process *process, struct removal *removal)
{
    g_autoptr(GArray) maps = NULL;
    g_autoptr(GArray) areas = NULL;
    g_autoptr(GArray) modules = NULL;
    TRY(maps_read(process, &maps));
    TRY(areas_find(process, maps, &areas));
    /* A closed gate stops the agent from hooking libraries that are loaded from now on. */
    for (guint i = 0; i < areas->len; i++) {
        const struct area *area = &g_array_index(areas, struct area, i);
        if (area->control.gate)
            TRY(area_close_gate(process, area->address));
    }
    TRY(modules_list(process, maps, &modules));
    g_autoptr(GArray) import_hooks = import_hooks_find(process, modules, areas);
    g_autoptr(GArray) slacks = slacks_find(process, modules);

    struct call_list calls = {0};
    removal->found_something = import_hooks->len || slacks_need_restoring(process, slacks);
    for (guint i = 0; i < areas->len; i++) {
        const struct area *area = &g_array_index(areas, struct area, i);
        removal->found_something |= area->undo_log.patch_count || area->undo_log.tables_in_use ||
                                    area->control.recording_id;
        if (i == 0)
            calls_release_tables(&calls, area->undo_log.tables, area->undo_log.tables_size);
    }
    if (!removal->found_something)
        return NULL;

    calls_always_needed(&calls);
    struct work work = {
        .removal = removal, .areas = areas, .slacks = slacks, .import_hooks = import_hooks};
    work.may_call =
        removal->ignore_seccomp ||
        log_if_error(seccomp_check_begin(process, calls.calls, calls.count, &work.seccomp),
                     "keeping the tables' memory");
    return hold_run(process, uninstall_held, &work, &removal->pause);
}
