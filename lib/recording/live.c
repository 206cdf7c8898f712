#include "recording/live.h"

#include "abi/geometry.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "inject/budget.h"
#include "process/memory.h"
#include "process/page_map.h"
#include "recording/children.h"
#include "recording/peak_file.h"
#include "recording/rss_log.h"
#include "ruby/versions.h"
#include "tables/traces.h"

#define PRUNE_TIMEOUT SECONDS(20)

struct error *live_find(struct process *process, struct live **result)
{
    g_autoptr(GArray) areas = NULL;
    TRY(areas_read(process, &areas));
    const struct area *area = areas_recording(areas);
    *result = NULL;
    if (!area)
        return NULL;
    if (area->damaged)
        return area_damage_error(process);
    const struct undo_log *undo_log = &area->undo_log;
    if (undo_log->layout != layout_hash() || !max_memory_is_valid(undo_log->max_memory))
        return error_create("process %d was attached by another version of memprof; read its "
                            "recording with that one, or end it with `memprof detach %d`",
                            process->pid, process->pid);

    struct live *live = g_new0(struct live, 1);
    live->process = process;
    live->area = *area;
    live->source = (struct table_source){process->memory_fd, undo_log->tables, undo_log->max_memory,
                                         area->control.recording_id};
    *result = live;
    return NULL;
}

void live_destroy(struct live *live)
{
    g_clear_pointer(&live->census, census_destroy);
    g_clear_pointer(&live->with_garbage, census_destroy);
    g_clear_pointer(&live->peak, peak_destroy);
    g_free(live);
}

static enum live_state read_control(const struct live *live, struct agent_control *control)
{
    if (!live->process ||
        !process_peek(live->process, live->area.address + AREA_CONTROL, control, sizeof(*control)))
        return LIVE_GONE;
    return control->gate && control->recording_id == live->source.id ? LIVE_RECORDING : LIVE_CLOSED;
}

enum live_state live_state(const struct live *live)
{
    struct agent_control control;
    return read_control(live, &control);
}

bool live_was_emptied(const struct live *live)
{
    struct agent_control control;
    return read_control(live, &control) == LIVE_RECORDING &&
           control.wipes != live->area.control.wipes;
}

/* A prune that was killed leaves its mark in the window, but no longer holds the process. */
static bool is_being_pruned(const struct live *live, const struct agent_window *window)
{
    struct process_status status;
    return window->is_for_prune && live->process &&
           clock_since_boot() - window->started_since_boot < PRUNE_TIMEOUT &&
           process_status(live->process->pid, &status) && status.state == 't';
}

/* In the middle of a prune the recording looks as if it had been reset. */
static struct error *read_header_outside_prune(const struct live *live, struct agent_shared *header)
{
    uint64_t deadline = clock_monotonic() + PRUNE_TIMEOUT;
    TRY(tables_read_header(&live->source, header));
    for (bool is_first = true;
         is_being_pruned(live, &header->window) && clock_monotonic() < deadline; is_first = false) {
        if (is_first)
            log_debug("waiting for the prune of process %d to end", live->process->pid);
        clock_sleep(MILLISECONDS(1));
        TRY(tables_read_header(&live->source, header));
    }
    /* The prune may have ended between the reading and the look at the process. */
    return header->window.is_for_prune ? tables_read_header(&live->source, header) : NULL;
}

bool live_count_retained(struct live *live)
{
    struct agent_shared header;
    if (read_control(live, &live->area.control) != LIVE_RECORDING ||
        !succeeded(read_header_outside_prune(live, &header)))
        return false;
    uint64_t rss_bytes = process_resident_bytes(live->process->pid);
    SCOPED(census) census = census_take(live->process, &live->area, header.window.epoch);
    /*
     * Once the gate closes the agent stops updating the shadow, so such a census is wrong. So is
     * one of a heap that the exiting VM is taking apart.
     */
    if (!census || live_state(live) != LIVE_RECORDING ||
        !succeeded(tables_read_header(&live->source, &header)) || header.counted_at_exit)
        return false;
    g_clear_pointer(&live->census, census_destroy);
    live->census = g_steal_pointer(&census);
    live->rss_bytes = rss_bytes;
    return true;
}

static struct traced traced_of(const struct live *live)
{
    const struct agent_control *control = &live->area.control;
    return (struct traced){live->process, &control->config.vm.gc_count, &control->tracing};
}

void live_stop_tracers(const struct live *live)
{
    struct traced traced = traced_of(live);
    if (live_state(live) == LIVE_RECORDING)
        log_if_error(trace_tables_stop(&live->source, &traced), "storing the tracers' readings");
}

struct error *live_reset_tracers(const struct live *live)
{
    struct traced traced = traced_of(live);
    return trace_tables_reset(&live->source, &traced);
}

uint64_t live_fit_tables(const struct live *live, const struct agent_shared *header, uint64_t room)
{
    uint64_t limit = budget_limit_within(&header->budget, tables_shared_bytes(header), room);
    if (limit != header->budget.limit)
        (void)!file_pwrite(live->source.fd,
                           live->source.offset + offsetof(struct agent_shared, budget.limit),
                           &limit, sizeof(limit));
    return limit;
}

static void describe_limit(const struct agent_budget *budget, struct process_profile *profile)
{
    uint64_t limit = budget->refused_at ? budget->refused_at - 1 : budget->limit;
    profile->limited_by_room = limit < budget->full_limit;
    if (budget->pruned_at && !budget->refused_at) {
        profile->table_limit = MIN(budget->pruned_at, MAX_MEMORY_CEILING);
        profile->limited_by_room = budget->limit / 2 < budget->pruned_at;
        return;
    }
    /* Little of the fixed part is ever touched, so it would overstate a small limit. */
    profile->table_limit =
        MIN(profile->limited_by_room ? MAX(limit, budget->used) : limit + budget->fixed,
            MAX_MEMORY_CEILING);
}

/* Whether to read the keeper's files. The target gives the id, so it must be that target's own. */
static bool has_notes(const struct live *live)
{
    SCOPED(recording)
    recording = live->rss || !live->process ? NULL : store_load_for(live->process, live->source.id);
    return recording != NULL;
}

static struct error *decode(const struct live *live, struct process_profile **profile)
{
    const struct census *reachable = live->census && live->census->after_gc ? live->census : NULL;
    SCOPED(census) at_exit = census_at_exit(&live->source);
    const struct census *plain = at_exit ? at_exit : reachable ? live->with_garbage : live->census;
    SCOPED(peak) noted = has_notes(live) ? peak_file_load(&live->source) : NULL;
    struct peak_sources sources = {noted ? noted : live->peak, plain, reachable};
    SCOPED(peak) peak = peak_merge(&live->source, &sources);
    struct retention retention = {reachable ? reachable : plain, peak};
    if (peak && peak->facts.since_boot < live->peak_since)
        retention.peak = live->lower_peak && live->lower_peak->facts.epoch == peak->facts.epoch
                             ? live->lower_peak
                             : NULL;
    return tables_to_profile(&live->source, &retention, profile);
}

static void add_rss(const struct live *live, const struct agent_window *window,
                    struct process_profile *profile)
{
    g_autoptr(GArray) noted = has_notes(live) ? rss_log_load(live->source.id) : NULL;
    if (noted || live->rss)
        timeline_set_rss(profile, noted ? noted : live->rss, window->started_since_boot);
}

/* A reset that empties the tables during the reading makes them look damaged. */
static struct error *read_tables(const struct live *live, struct process_profile **result)
{
    struct agent_shared before, after;
    TRY(read_header_outside_prune(live, &before));
    SCOPED(process_profile) profile = NULL;
    SCOPED(error) error = decode(live, &profile);
    struct traced traced = traced_of(live);
    if (!error)
        error = trace_tables_dump(
            &live->source, live_state(live) == LIVE_RECORDING ? &traced : NULL, profile->traces);
    TRY(tables_read_header(&live->source, &after));
    if (after.window.epoch != before.window.epoch)
        return error_of_kind(ERROR_AGAIN, "the recording was reset while it was being read");
    if (error)
        return g_steal_pointer(&error);
    describe_limit(&after.budget, profile);
    add_rss(live, &after.window, profile);
    profile->untested_ruby = version_series(profile->ruby_version) > NEWEST_SERIES;
    profile->missed_children = children_missed(&after);
    *result = g_steal_pointer(&profile);
    return NULL;
}

struct error *live_vary_stacks(const struct live *live, uint32_t interval)
{
    uint32_t none = 0;
    TRY(process_write(live->process,
                      live->area.undo_log.tables + offsetof(struct agent_shared, session.stacks),
                      &none, sizeof(none)));
    return process_write(live->process,
                         live->area.address + AREA_CONTROL + offsetof(struct agent_control, stacks),
                         &interval, sizeof(interval));
}

uint64_t live_bytes_in_use(const struct live *live)
{
    return AREA_SIZE + process_bytes_in_use(live->process, live->area.undo_log.tables,
                                            tables_plan(live->source.max_memory, 0).size);
}

struct error *live_profile(const struct live *live, const struct process_profile *earlier,
                           struct process_profile **result)
{
    static const enum recording_state states[] = {[LIVE_RECORDING] = STATE_ATTACHED,
                                                  [LIVE_CLOSED] = STATE_DETACHED,
                                                  [LIVE_GONE] = STATE_EXITED};
    SCOPED(process_profile) profile = NULL;
    TRY(read_tables(live, &profile));
    /* If the program is still there afterwards, this title was its own. */
    g_autofree char *title = live->process ? process_public_title(live->process->pid) : NULL;
    enum live_state state = live_state(live);
    profile->state = states[state];
    if (live->process && state != LIVE_GONE) {
        profile->pid = live->process->pid;
        profile->command = process_command(profile->pid);
        profile->title = g_steal_pointer(&title);
        profile->agent_bytes = MAX(profile->agent_bytes, live_bytes_in_use(live));
    } else if (earlier) {
        profile->pid = earlier->pid;
        profile->command = g_strdup(earlier->command);
        profile->title = g_strdup(earlier->title);
    }
    if (earlier)
        profile->agent_bytes = MAX(profile->agent_bytes, earlier->agent_bytes);

    timeline_inherit(profile, earlier);
    /*
     * A count made as the VM exits adds no point to the timeline, since there is no RSS to go with
     * it. Nor does a --gc count: leaving out the garbage would look like memory being freed.
     */
    if (live->census && profile->retained_known && !profile->after_gc &&
        profile->retained_at < profile->duration)
        timeline_extend(profile, live->rss_bytes, live->census->live_objects, live->site_history);
    timeline_give_peak_rss(profile, state == LIVE_GONE ? 0 : process_resident_bytes(profile->pid));
    *result = g_steal_pointer(&profile);
    return NULL;
}
