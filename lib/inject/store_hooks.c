#include "inject/store_hooks.h"

#include "abi/geometry.h"
#include "inject/patches.h"
#include "inject/plan.h"
#include "process/memory.h"

struct work {
    struct area area;
    const struct hook_code *code;
};

static bool is_recording(const struct area *area, uint64_t id)
{
    return area && !area->damaged && area->undo_log.layout == layout_hash() &&
           max_memory_is_valid(area->undo_log.max_memory) && area->control.recording_id == id;
}

static struct error *write_setup(const struct process *process, const struct area *area,
                                 struct store_setup setup)
{
    return process_write(process,
                         area->address + AREA_CONTROL + offsetof(struct agent_control, stores),
                         &setup, sizeof(setup));
}

/* A shared recording may have had these hooks before. */
static struct error *empty_tables(const struct process *process, const struct area *area)
{
    struct agent_geometry geometry = area_geometry(area);
    uint64_t counts_address = geometry.shared + offsetof(struct agent_shared, stores);
    struct store_counts counts;
    TRY(process_read(process, counts_address, &counts, sizeof(counts)));
    if (!counts.holders && !counts.missed)
        return NULL;
    struct trace_array last = geometry.stores.site_buckets;
    uint64_t size =
        last.start + last.capacity * sizeof(uint32_t) - geometry.stores.holder_buckets.start;
    g_autofree void *zeros = g_malloc0(size);
    TRY(process_write(process, geometry.stores.holder_buckets.start, zeros, size));
    return process_write(process, counts_address, zeros, sizeof(counts));
}

/* The stubs are the same bytes each time, so a thread that is still in one is not disturbed. */
static struct error *add_held(struct hold *hold, void *context)
{
    struct work *work = context;
    const GByteArray *stubs = work->code->stubs;
    struct store_setup setup = {.first_patch = work->area.undo_log.patch_count + 1};
    TRY(patches_check(hold, work->code));
    TRY(process_write(hold->process, work->area.address + AREA_STORE_STUBS, stubs->data,
                      stubs->len));
    TRY(empty_tables(hold->process, &work->area));
    TRY(write_setup(hold->process, &work->area, setup));
    TRY(patches_apply(hold, work->code, &work->area));
    setup.gate = true;
    return write_setup(hold->process, &work->area, setup);
}

struct error *store_hooks_add(struct process *process, uint64_t recording_id, bool *added)
{
    *added = false;
    SCOPED(plan) plan = NULL;
    TRY(plan_create(process, &plan));
    const struct area *area = areas_recording(plan->areas);
    if (!is_recording(area, recording_id) || !area->control.gate)
        return error_create("the recording of process %d has ended", process->pid);
    g_autoptr(GArray) hooks = hooks_choose_stores(plan->vm);
    if (area->control.stores.gate || !hooks->len)
        return NULL;
    /* A memprof that was killed part way may have left some of them. */
    if (area->control.stores.first_patch)
        TRY(store_hooks_remove(process, recording_id));

    g_autofree struct work *work = g_new0(struct work, 1);
    TRY(area_read(process, area->address, &work->area));
    /* The agent may be another build's, with the same layout but its code at other offsets. */
    struct stub_site site = {.area = area->address,
                             .start = area->address + AREA_STORE_STUBS,
                             .end = area->address + AREA_CODE,
                             .gate = area->address + AREA_CONTROL +
                                     offsetof(struct agent_control, stores.gate)};
    TRY(process_read(process, area->address + AREA_CODE, &site.entries, sizeof(site.entries)));
    SCOPED(hook_code) code = NULL;
    TRY(hook_code_build(plan->vm, hooks, &site, &code));
    work->code = code;
    uint64_t pause = 0;
    *added = true;
    return hold_run(process, add_held, work, &pause);
}

static struct error *remove_held(struct hold *hold, void *context)
{
    struct area *area = context;
    TRY(area_restore_patches_from(hold->process, area, area->control.stores.first_patch - 1));
    return write_setup(hold->process, area, (struct store_setup){0});
}

struct error *store_hooks_remove(struct process *process, uint64_t recording_id)
{
    g_autoptr(GArray) areas = NULL;
    TRY(areas_read(process, &areas));
    struct area *area = (struct area *)areas_recording(areas);
    if (!is_recording(area, recording_id) || !area->control.stores.first_patch)
        return NULL;
    /* Should the process refuse to stop, the hooks at least do nothing more. */
    TRY(write_setup(process, area,
                    (struct store_setup){.first_patch = area->control.stores.first_patch}));
    uint64_t pause = 0;
    return hold_run(process, remove_held, area, &pause);
}
