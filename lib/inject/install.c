#include "inject/install.h"

#include <errno.h>
#include <inttypes.h>

#include "base/clock.h"
#include "base/fault.h"
#include "base/file.h"
#include "base/log.h"
#include "inject/budget.h"
#include "inject/patches.h"
#include "inject/placement.h"
#include "inject/shared_memory.h"
#include "inject/slack.h"
#include "inject/tracer_setup.h"
#include "process/memory.h"
#include "process/obstacles/holding.h"
#include "process/obstacles/selinux.h"
#include "process/permission.h"
#include "process/room.h"
#include "process/seccomp.h"

/* Enough to copy the agent in pieces, and to find the chosen address taken a few times. */
#define MAX_HOLDS 50

struct work {
    struct plan *plan;
    struct installation *installation;
    GArray *placements;
    GArray *slacks;
    struct call_list calls;
    struct seccomp_check seccomp;
    struct tracer_setup *tracers;
    struct agent_budget budget;
    struct area area;
    bool area_is_new;
};

struct agent_window window_starting_now(uint32_t epoch)
{
    return (struct agent_window){.started_at = clock_unix(),
                                 .started_since_boot = clock_since_boot(),
                                 .epoch = epoch & EPOCH_MASK};
}

uint32_t random_epoch(void)
{
    return g_random_int() / 4 + 1;
}

/* The real addresses are not known yet. Any will do, since a seccomp filter cannot rely on them. */
static void list_all_calls(const struct plan *plan, const struct installation *installation,
                           struct call_list *list)
{
    uint64_t somewhere = plan->vm->module->header;
    struct tables_plan tables = tables_plan(installation->max_memory, somewhere);
    calls_map_area(list, somewhere);
    calls_prepare_area(list, somewhere, tables.size);
    calls_share_tables(list, somewhere, &tables);
    calls_always_needed(list);
    calls_of_children(list, &installation->session);
}

/* An interrupted attach leaves patches behind, and a child inherits its parent's. */
static struct error *remove_leftovers(struct hold *hold, const struct work *work)
{
    GArray *areas = work->plan->areas;
    for (guint i = 0; i < areas->len; i++) {
        struct area *area = &g_array_index(areas, struct area, i);
        TRY(area_read(hold->process, area->address, area));
    }
    TRY(areas_check_idle(hold->process, areas));
    for (guint i = 0; i < areas->len; i++) {
        struct area *area = &g_array_index(areas, struct area, i);
        TRY(calls_check_finished(hold, area->address));
        TRY(area_restore_patches(hold->process, area));
    }
    TRY(import_hooks_restore(hold->process, work->plan->old_import_hooks));
    return slacks_restore(hold, work->slacks);
}

static struct error *open_gate(const struct hold *hold, const struct work *work)
{
    const struct installation *installation = work->installation;
    const struct agent_session *session = &installation->session;
    /* With a new epoch, rows that a thread held inside a hook still writes to are ignored. */
    struct agent_shared shared = {
        .session = *session, .window = window_starting_now(random_epoch()), .budget = work->budget};
    if (fault_is_set("fail-before-gate"))
        return error_create("a fault was forced");
    if (!file_pwrite(installation->shared_fd, 0, &shared, offsetof(struct agent_shared, used)))
        return error_from_errno("cannot write to the shared memory");

    struct agent_control control = {.gate = true,
                                    .traces_heap =
                                        (installation->tracing.on & TRACERS_OF_HEAP) != 0,
                                    .sample = session->sample,
                                    .stacks = session->stacks,
                                    .recording_id = session->id};
    return process_write(hold->process, work->area.address + AREA_CONTROL, &control,
                         offsetof(struct agent_control, learned));
}

static struct error *start_recording(struct hold *hold, struct work *work,
                                     const struct hook_code *code)
{
    TRY(shared_memory_create(hold, &work->area, &work->installation->shared_fd));
    TRY(patches_apply(hold, code, &work->area));
    TRY(tracer_setup_apply(work->tracers, hold, work->area.address));
    return open_gate(hold, work);
}

static void undo_start(struct hold *hold, struct work *work)
{
    g_autoptr(GArray) areas = g_array_new(FALSE, FALSE, sizeof(struct area));
    g_array_append_val(areas, work->area);
    g_autoptr(GArray) import_hooks =
        import_hooks_find(hold->process, work->plan->vm->modules, areas);
    fd_close(&work->installation->shared_fd);
    log_if_error(import_hooks_restore(hold->process, import_hooks), "undoing the import hooks");
    log_if_error(area_restore_patches(hold->process, &work->area), "undoing the patches");
    log_if_error(shared_memory_release(hold, &work->area), "releasing the tables");
}

static struct error *install_held(struct hold *hold, void *context)
{
    struct work *work = context;
    struct installation *installation = work->installation;
    TRY(seccomp_check_thread(&work->seccomp, hold->process, hold_runner(hold)->id));
    TRY(tracer_setup_check(work->tracers, hold));
    TRY(remove_leftovers(hold, work));
    const struct placement *placement;
    TRY(placement_choose(hold, work->placements, &placement));
    work->area_is_new = !placement->area;
    TRY(patches_check(hold, placement->code));
    TRY(placement_prepare(hold, work->plan, placement, work->slacks, installation->max_memory,
                          &work->area));

    struct error *error = start_recording(hold, work, placement->code);
    if (error)
        undo_start(hold, work);
    return error;
}

static void work_destroy(struct work *work)
{
    g_clear_pointer(&work->tracers, tracer_setup_destroy);
    g_clear_pointer(&work->placements, g_array_unref);
    g_array_unref(work->slacks);
    g_free(work);
}
DEFINE_SCOPED(work)

/* Whatever install_held() would refuse, as far as it shows while the process runs. */
static struct error *foresee_refusals(const struct work *work)
{
    const struct process *process = work->plan->process;
    for (guint i = 0; i < work->plan->areas->len; i++) {
        const struct area *area = &g_array_index(work->plan->areas, struct area, i);
        if (area->damaged)
            return area_damage_error(process);
        if (process_is_stopped_in(process, area->address + AREA_ROUTINES,
                                  area->address + AREA_STUBS))
            return routine_unfinished_error(process);
    }
    const struct placement *first = &g_array_index(work->placements, struct placement, 0);
    if (!first->area)
        TRY(selinux_check_execmem(process));
    TRY(slacks_foresee(process, work->slacks, !first->area));
    return patches_foresee(process, first->code);
}

/* All of an installation that comes before the hold. */
static struct error *work_create(struct plan *plan, struct installation *installation,
                                 struct work **result)
{
    SCOPED(work) work = g_new0(struct work, 1);
    work->plan = plan;
    work->installation = installation;
    work->slacks = slacks_find(plan->process, plan->vm->modules);
    work->budget = tables_budget(installation->max_memory, installation->tracing.on);
    work->budget.limit = budget_limit_within(&work->budget, 0, process_room(plan->process).bytes);
    log_debug("the tables may grow by %" PRIu64 " of %" PRIu64 " bytes%s", work->budget.limit,
              work->budget.full_limit,
              installation->max_memory & FIXED_SHARES ? ", each in a fixed share" : "");

    installation->session.allows_children =
        installation->session.follows_children && yama_needs_consent();
    list_all_calls(plan, installation, &work->calls);
    if (!installation->ignore_seccomp)
        TRY(seccomp_check_begin(plan->process, work->calls.calls, work->calls.count,
                                &work->seccomp));
    installation->buffers = plan->buffers.setup;
    if (plan->buffers.obstacle)
        log_debug("bytes are not counted, since %s", plan->buffers.obstacle);
    else if (!installation->skips_buffers)
        installation->tracing.on |= TRACER_BUFFERS | TRACER_PEAK_CLOCK;
    TRY(tracer_setup_create(plan->vm, installation, &work->tracers));
    TRY(placements_list(plan, installation->max_memory, installation->session.sample,
                        &work->placements));
    TRY(foresee_refusals(work));
    *result = g_steal_pointer(&work);
    return NULL;
}

struct error *inject_check(struct plan *plan, struct installation *installation,
                           bool *seccomp_undecided)
{
    SCOPED(work) work = NULL;
    bool is_run;
    TRY(work_create(plan, installation, &work));
    TRY(holding_check(plan->process, &is_run));
    bool must_read = work->seccomp.filtered && !work->seccomp.tried_by_twin;
    *seccomp_undecided = must_read && is_run;
    return must_read && !is_run ? seccomp_check_process(&work->seccomp, plan->process) : NULL;
}

/* A copy that takes many holds must not wait in each for a thread to leave some other area. */
static void skip_placements_before(GArray *placements, uint64_t address)
{
    for (guint i = 0; i < placements->len; i++) {
        if (g_array_index(placements, struct placement, i).address == address) {
            g_array_remove_range(placements, 0, i);
            return;
        }
    }
}

static struct error *place_and_install(struct work *work)
{
    struct installation *installation = work->installation;
    for (int holds = 1;; holds++) {
        uint64_t began = clock_monotonic();
        struct error *error =
            hold_run(work->plan->process, install_held, work, &installation->session.pause);
        /* The process can take the chosen address between the reading of its maps and the hold. */
        int reason = error ? error->errnum : 0;
        if ((reason != EEXIST && reason != EINPROGRESS) || holds == MAX_HOLDS)
            return error;
        error_destroy(error);
        if (reason == EINPROGRESS && work->area_is_new)
            g_array_append_val(work->plan->areas, work->area);
        /* The process runs for at least as long as it was held. */
        clock_sleep(MIN(clock_monotonic() - began, installation->session.pause));
        g_clear_pointer(&work->placements, g_array_unref);
        TRY(placements_list(work->plan, installation->max_memory, installation->session.sample,
                            &work->placements));
        if (reason == EINPROGRESS)
            skip_placements_before(work->placements, work->area.address);
    }
}

struct error *inject_install(struct plan *plan, struct installation *installation)
{
    installation->shared_fd = -1;
    SCOPED(work) work = NULL;
    TRY(work_create(plan, installation, &work));
    TRY(place_and_install(work));
    installation->area = work->area.address;
    tracer_setup_catch_up(work->tracers);
    /* Only now is it known how long the hold took. The write cannot fail: its page exists. */
    (void)!file_pwrite(installation->shared_fd, 0, &installation->session,
                       sizeof(installation->session));
    return NULL;
}
