#include "inject/placement.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "agent/blob.h"
#include "base/log.h"
#include "inject/slack.h"
#include "process/memory.h"
#include "process/signal_frames.h"

/*
 * A new area stays for good, so a running process gets a second or two to leave the agent. A
 * stopped one never will, and needs only the attempts that rule out stale signal frames.
 */
#define ATTEMPTS_BEFORE_NEW_AREA 20
/* Of the agent's code, where it has to be written a word at a time. */
#define MAX_SLOW_BYTES_A_HOLD (2UL * PAGE_BYTES)

static void placement_clear(void *placement)
{
    hook_code_destroy(((struct placement *)placement)->code);
}

static uint64_t fingerprint(const struct plan *plan, const struct hook_code *code,
                            uint64_t max_memory)
{
    g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_SHA256);
    struct tables_plan tables = tables_plan(max_memory, 0);
    uint32_t layout = layout_hash();
    g_checksum_update(sum, (const guchar *)&layout, sizeof(layout));
    g_checksum_update(sum, agent_blob, (gssize)agent_blob_size);
    g_checksum_update(sum, code->stubs->data, code->stubs->len);
    g_checksum_update(sum, (const guchar *)&tables, sizeof(tables));
    g_checksum_update(sum, (const guchar *)&plan->findings.description,
                      sizeof(plan->findings.description));
    uint64_t digest[4];
    gsize size = sizeof(digest);
    g_checksum_get_digest(sum, (guint8 *)digest, &size);
    return digest[0] | 1;
}

static struct error *add_placement(const struct plan *plan, uint64_t max_memory, uint32_t sample,
                                   struct area *area, uint64_t address, GArray *placements)
{
    struct placement placement = {.area = area, .address = address};
    struct stub_site site = {.area = address,
                             .start = address + AREA_STUBS,
                             .end = address + AREA_STORE_STUBS,
                             .gate = address + AREA_CONTROL + offsetof(struct agent_control, gate)};
    memcpy(&site.entries, agent_blob, sizeof(site.entries));
    struct agent_geometry offsets = tables_plan(max_memory, 0).geometry;
    site.sampling =
        (struct sampling_site){.control = address + AREA_CONTROL,
                               .slot_reused = address + AREA_CODE + site.entries.slot_reused,
                               .bits_offset = offsets.directory,
                               .bit_count = sparse_bit_count(offsets.directory_mask)};
    site.is_sparse = shadow_is_sparse(sample);
    TRY(hook_code_build(plan->vm, plan->hooks, &site, &placement.code));
    placement.fingerprint = fingerprint(plan, placement.code, max_memory);
    bool is_blank = area && !area->undo_log.fingerprint &&
                    area->undo_log.max_memory == max_memory &&
                    area->undo_log.layout == layout_hash();
    if (!area || is_blank || area->undo_log.fingerprint == placement.fingerprint) {
        g_array_append_val(placements, placement);
    } else {
        log_debug("the area at 0x%" PRIx64 " is of another build or --max-memory", address);
        placement_clear(&placement);
    }
    return NULL;
}

static struct error *no_place_error(const struct process *process)
{
    return error_create("process %d has no free address within 2 GiB of Ruby's code", process->pid);
}

struct error *placements_list(const struct plan *plan, uint64_t max_memory, uint32_t sample,
                              GArray **result)
{
    g_autoptr(GArray) placements = g_array_new(FALSE, FALSE, sizeof(struct placement));
    g_array_set_clear_func(placements, placement_clear);
    for (guint i = 0; i < plan->areas->len; i++) {
        struct area *area = &g_array_index(plan->areas, struct area, i);
        TRY(add_placement(plan, max_memory, sample, area, area->address, placements));
    }

    g_autoptr(GArray) maps = NULL;
    TRY(maps_read(plan->process, &maps));
    uint64_t gap = maps_find_gap(maps, plan->vm->module->header, ruby_vm_end(plan->vm), AREA_SIZE,
                                 ARCH_BRANCH_REACH);
    if (gap)
        TRY(add_placement(plan, max_memory, sample, NULL, gap, placements));
    if (!placements->len)
        return no_place_error(plan->process);
    *result = g_steal_pointer(&placements);
    return NULL;
}

struct error *placement_choose(struct hold *hold, const GArray *placements,
                               const struct placement **chosen)
{
    for (guint i = 0; i < placements->len; i++) {
        *chosen = &g_array_index(placements, struct placement, i);
        uint64_t address = (*chosen)->address;
        /* A thread in a stub or the agent would carry the last recording's counts into the next. */
        if (!(*chosen)->area || !hold_will_run(hold, address + AREA_STUBS, address + AREA_SIZE))
            return NULL;
        if (hold->attempt < (hold->was_stopped ? CAUTIOUS_ATTEMPTS : ATTEMPTS_BEFORE_NEW_AREA))
            return error_of_kind(ERROR_AGAIN, "a thread of process %d is still in the agent",
                                 hold->process->pid);
    }
    return no_place_error(hold->process);
}

struct mapping_in_progress {
    const struct process *process;
    struct area *area;
    bool logged;
};

/* Each mapping is put in the undo log as soon as it exists, so that a later attach can adopt it. */
static void log_area(void *context, size_t index, int64_t result)
{
    (void)index;
    struct mapping_in_progress *progress = context;
    if ((uint64_t)result == progress->area->address)
        progress->logged = log_if_error(area_write_undo_log(progress->process, progress->area),
                                        "writing the undo log");
}

static void log_tables(void *context, size_t index, int64_t result)
{
    struct mapping_in_progress *progress = context;
    if (index != CALL_RESERVES_TABLES || result < 0)
        return;
    progress->area->undo_log.tables = (uint64_t)result;
    progress->logged = log_if_error(area_write_undo_log(progress->process, progress->area),
                                    "writing the undo log");
}

static struct error *map_area(struct hold *hold, const GArray *slacks, struct area *area)
{
    struct call_list list = {0};
    calls_map_area(&list, area->address);
    struct mapping_in_progress progress = {.process = hold->process, .area = area};
    struct error *error =
        slacks_run(hold, slacks, &(struct routine){list.calls, list.count, log_area, &progress});
    if (!error && !progress.logged)
        return error_create(
            "cannot map the agent into process %d; memprof needs Linux 4.17 or later",
            hold->process->pid);
    return error;
}

static struct error *write_agent(const struct process *process, uint64_t address)
{
    if (!process_write_is_slow(process, address))
        return process_write(process, address, agent_blob, agent_blob_size);
    g_autofree uint8_t *present = g_malloc(agent_blob_size);
    TRY(process_read(process, address, present, agent_blob_size));
    size_t done = 0;
    while (done < agent_blob_size && present[done] == agent_blob[done])
        done++;
    size_t size = MIN(agent_blob_size - done, MAX_SLOW_BYTES_A_HOLD);
    TRY(process_write(process, address + done, agent_blob + done, size));
    errno = EINPROGRESS;
    return done + size < agent_blob_size ? error_from_errno("copying the agent") : NULL;
}

static struct error *fill_area(struct hold *hold, const struct placement *placement,
                               struct area *area)
{
    struct call_list list = {0};
    calls_prepare_area(&list, area->address, area->undo_log.tables_size);
    if (area->undo_log.tables)
        list.count = CALL_RESERVES_TABLES;
    struct mapping_in_progress progress = {.process = hold->process, .area = area};
    TRY(calls_run_in_area(hold, area->address, &list,
                          &(struct routine){.on_result = log_tables, .context = &progress}));

    const GByteArray *stubs = placement->code->stubs;
    TRY(process_write(hold->process, area->address + AREA_STUBS, stubs->data, stubs->len));
    TRY(write_agent(hold->process, area->address + AREA_CODE));
    TRY(process_write(hold->process, area->address + AREA_IMPORT_STUBS, agent_import_stubs,
                      AREA_BINDINGS - AREA_IMPORT_STUBS));
    area->undo_log.fingerprint = placement->fingerprint;
    return area_write_undo_log(hold->process, area);
}

/* What the agent gave up on in one recording may work in the next. */
static struct error *forget_failures(const struct process *process, struct area *area)
{
    struct agent_learned *learned = &area->control.learned;
    if (learned->frame_access != ACCESS_API && !learned->heap_attempts)
        return NULL;
    learned->heap_attempts = 0;
    if (learned->frame_access == ACCESS_API) {
        learned->frame_access = ACCESS_CHECKING;
        learned->checks_passed = 0;
    }
    return process_write(process,
                         area->address + AREA_CONTROL + offsetof(struct agent_control, learned),
                         learned, sizeof(*learned));
}

struct error *placement_prepare(struct hold *hold, const struct plan *plan,
                                const struct placement *placement, const GArray *slacks,
                                uint64_t max_memory, struct area *area)
{
    log_debug("%s the area at 0x%" PRIx64, placement->area ? "reusing" : "mapping",
              placement->address);
    if (placement->area) {
        *area = *placement->area;
    } else {
        *area = (struct area){.address = placement->address,
                              .undo_log = {.magic = UNDO_LOG_MAGIC,
                                           .version = UNDO_LOG_VERSION,
                                           .layout = layout_hash(),
                                           .max_memory = max_memory,
                                           .tables_size = tables_plan(max_memory, 0).size}};
        TRY(map_area(hold, slacks, area));
    }
    if (!area->undo_log.fingerprint)
        TRY(fill_area(hold, placement, area));
    TRY(forget_failures(hold->process, area));

    /* Once it has checked the offsets, the agent may have added to them, so they must stay. */
    if (area->control.learned.frame_access != ACCESS_CHECKING)
        return NULL;
    struct agent_config config = {tables_plan(max_memory, area->undo_log.tables).geometry,
                                  plan->findings.description};
    return process_write(hold->process,
                         area->address + AREA_CONTROL + offsetof(struct agent_control, config),
                         &config, sizeof(config));
}
