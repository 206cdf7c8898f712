#include "inject/wipe.h"

#include "inject/calls.h"
#include "inject/install.h"
#include "process/memory.h"
#include "process/seccomp.h"
#include "process/signal_frames.h"

/* A process that does little but allocate is in the agent for about half of the time. */
#define MAX_ATTEMPTS 24

struct work {
    const struct area *area;
    const struct wipe *wipe;
    struct tables_plan plan;
    struct call_list calls;
    struct seccomp_check seccomp;
};

/* Zeroes the members of a header from `first` up to, but not including, `end`. */
#define CLEAR(process, address, type, first, end)                                                  \
    process_write(process, (address) + offsetof(type, first), &(type){0},                          \
                  offsetof(type, end) - offsetof(type, first))

/* The headers say which records are in use, so they are cleared only once the records are gone. */
static struct error *clear_headers(const struct process *process, const struct work *work)
{
    const struct agent_geometry *geometry = &work->plan.geometry;
    if (geometry->native.header)
        TRY(CLEAR(process, geometry->native.header, struct native_header, tallies_used,
                  frames_epoch));
    if (work->wipe->traces_too) {
        TRY(CLEAR(process, geometry->traces.header, struct trace_header, tallies_used, hooked));
        TRY(CLEAR(process, geometry->traces.header, struct trace_header, crowded, gc));
    }

    struct agent_shared old;
    TRY(process_read(process, geometry->shared, &old, sizeof(old)));
    /* Another epoch tells a report that began meanwhile to read again. */
    struct agent_shared fresh = {.session = old.session,
                                 .window = window_starting_now(random_epoch()),
                                 .budget = old.budget,
                                 .move_sequence = old.move_sequence,
                                 .layout_rejected = old.layout_rejected,
                                 .parallel = old.parallel};
    fresh.window.forks_before = old.forks;
    fresh.budget.used = fresh.budget.refused_at = fresh.budget.pruned_at = 0;
    /* Children are not held, and may be counting themselves in `forks`, which comes last. */
    return process_write(process, geometry->shared, &fresh, offsetof(struct agent_shared, forks));
}

/* The stubs count as the agent here, since a sampling stub would write its old count back. */
static struct error *check_outside_agent(struct hold *hold, uint64_t area)
{
    if (!hold_will_run(hold, area + AREA_STUBS, area + AREA_SIZE))
        return NULL;
    bool may_leave = hold->attempt < (hold->was_stopped ? CAUTIOUS_ATTEMPTS : MAX_ATTEMPTS);
    return error_of_kind(may_leave ? ERROR_AGAIN : ERROR_FAILED,
                         "a thread of process %d stays inside the agent", hold->process->pid);
}

/* Tells a thread that is in a function which the agent called that its indexes are stale. */
static struct error *count_wipe(const struct process *process, uint64_t area)
{
    uint64_t address = area + AREA_CONTROL + offsetof(struct agent_control, wipes);
    uint32_t wipes;
    TRY(process_read(process, address, &wipes, sizeof(wipes)));
    wipes++;
    return process_write(process, address, &wipes, sizeof(wipes));
}

static struct error *wipe_held(struct hold *hold, void *context)
{
    const struct work *work = context;
    uint64_t area = work->area->address;
    TRY(check_outside_agent(hold, area));
    TRY(seccomp_check_thread(&work->seccomp, hold->process, hold_runner(hold)->id));
    TRY(work->wipe->begin(work->wipe->context));
    TRY(count_wipe(hold->process, area));
    TRY(calls_run_in_area(hold, area, &work->calls, NULL));
    return clear_headers(hold->process, work);
}

static struct error *rewrite_held(struct hold *hold, void *context)
{
    const struct rewrite *rewrite = context;
    TRY(check_outside_agent(hold, rewrite->area));
    TRY(rewrite->plan(rewrite->context));
    TRY(count_wipe(hold->process, rewrite->area));
    return rewrite->write(rewrite->context);
}

struct error *inject_rewrite(struct process *process, struct rewrite rewrite)
{
    uint64_t pause = 0;
    return hold_run(process, rewrite_held, &rewrite, &pause);
}

struct error *inject_wipe(struct process *process, const struct area *area, const struct wipe *wipe)
{
    g_autofree struct work *work = g_new0(struct work, 1);
    work->area = area;
    work->wipe = wipe;
    work->plan = tables_plan(area->undo_log.max_memory, area->undo_log.tables);
    calls_wipe_tables(&work->calls, &work->plan.objects);
    if (wipe->traces_too)
        calls_wipe_tables(&work->calls, &work->plan.traces);

    struct call_list all = work->calls;
    calls_always_needed(&all);
    if (!wipe->ignore_seccomp)
        TRY(seccomp_check_begin(process, all.calls, all.count, &work->seccomp));
    uint64_t pause = 0;
    return hold_run(process, wipe_held, work, &pause);
}
