/* The YAML and JSON reports. Scripts depend on these keys: add to them, but change none. */
#include "render/figures.h"
#include "views/report/formats/structured_parts.h"
#include "views/report/header.h"
#include "views/report/native_report.h"
#include "views/report/require_report.h"
#include "views/report/traces_report.h"

static void emit_count_if(struct emitter *emitter, const char *key, uint64_t count, bool known)
{
    if (known)
        emit_uint(emitter, key, count);
    else
        emit_null(emitter, key);
}

void emit_measure(struct emitter *emitter, enum report_sort measure, const uint64_t *counts,
                  const bool *known)
{
    emit_count_if(emitter, measure_kinds[measure].key, counts[measure], known[measure]);
}

static void emit_counts_from(struct emitter *emitter, enum report_sort first,
                             const uint64_t *counts, const bool *known)
{
    for (enum report_sort measure = first; measure < SORT_COUNT; measure++)
        emit_measure(emitter, measure, counts, known);
}

void emit_counts(struct emitter *emitter, const uint64_t *counts, const bool *known)
{
    emit_counts_from(emitter, SORT_ALLOCATED, counts, known);
}

static void emit_text(struct emitter *emitter, const char *key, const char *text)
{
    emit_string(emitter, key, text ? text : "");
}

static void emit_process(struct emitter *emitter, const struct process_profile *process)
{
    emit_row_begin(emitter, "process");
    emit_int(emitter, "pid", process->pid);
    emit_text(emitter, "command", process->command);
    emit_text(emitter, "ruby", process->ruby_version);
    emit_string(emitter, "state", recording_state_name(process->state));
    emit_string(emitter, "title", process_profile_title(process));
    emit_string(emitter, "ended_by", ended_by_name(process->ended_by));
    emit_unless_zero(emitter, "signal", process->signal);
    emit_map_end(emitter);
}

static void emit_recording(struct emitter *emitter, const struct process_profile *first,
                           const struct totals *totals)
{
    emit_map_begin(emitter, "recording");
    emit_string(emitter, "started_at", figure_date(first->started_at).text);
    emit_time(emitter, "seconds", first->duration);
    emit_uint(emitter, "sample", first->sample);
    emit_uint(emitter, "stacks", first->stacks);
    emit_string(emitter, "layout", layout_source_name(first->layout));
    emit_uint(emitter, "agent_bytes", totals->agent_bytes);
    emit_time(emitter, "pause_ms", totals->pause);
    if (first->unobserved > 0)
        emit_time(emitter, "unobserved_ms", first->unobserved);
    emit_uint(emitter, "dropped", totals->dropped);
    if (totals->missed_children)
        emit_uint(emitter, "missed_children", totals->missed_children);
    if (totals->unobserved_children)
        emit_uint(emitter, "unobserved_children", totals->unobserved_children);
    emit_map_end(emitter);
}

static void emit_objects(struct emitter *emitter, const struct totals *totals)
{
    emit_map_begin(emitter, "objects");
    emit_uint(emitter, "allocated", totals->allocated);
    emit_count_if(emitter, "vm_allocated", totals->vm_allocated, totals->vm_checked);
    emit_counts_from(emitter, SORT_RETAINED, totals->counts, totals->known);
    if (totals->retained_known)
        emit_time(emitter, "retained_at", totals->retained_at);
    else
        emit_null(emitter, "retained_at");
    if (totals->after_gc)
        emit_bool(emitter, "after_gc", true);
    emit_map_end(emitter);
}

static void emit_peak(struct emitter *emitter, const struct profile *profile, bool is_known)
{
    uint64_t bytes;
    const struct process_profile *process = profile_highest_peak(profile, &bytes);
    if (!process || !is_known) {
        emit_null(emitter, "peak");
        return;
    }
    emit_row_begin(emitter, "peak");
    emit_time(emitter, "seconds", process->peak.at);
    emit_uint(emitter, "rss_bytes", process->peak.rss_bytes);
    emit_uint(emitter, "bytes", bytes);
    emit_uint(emitter, "garbage_bytes", process->peak.garbage_bytes);
    if (process->peak.is_estimate)
        emit_bool(emitter, "estimated", true);
    if (profile->processes->len > 1)
        emit_int(emitter, "pid", process->pid);
    emit_map_end(emitter);
}

void emit_summary(struct emitter *emitter, const struct profile *profile)
{
    struct totals totals = totals_of_profile(profile);
    emit_process(emitter, profile->processes->pdata[0]);
    emit_recording(emitter, profile->processes->pdata[0], &totals);
    emit_objects(emitter, &totals);
    emit_peak(emitter, profile, totals.known[SORT_PEAK]);
    if (profile->processes->len < 2)
        return;
    SCOPED(table) processes = table_of_processes(profile);
    table_emit(processes, "processes", emitter);
}

static void emit_frame(struct emitter *emitter, const void *item)
{
    const struct frame *frame = item;
    emit_row_begin(emitter, NULL);
    emit_string(emitter, "method", frame->method->bytes);
    emit_string(emitter, "file", frame->file->bytes);
    emit_int(emitter, "line", frame->line);
    if (frame->module)
        emit_string(emitter, "module", frame->module->bytes);
    emit_map_end(emitter);
}

void emit_frames(struct emitter *emitter, const struct stack *innermost)
{
    emit_list_begin(emitter, "frames");
    for (const struct stack *stack = innermost; stack; stack = stack->caller)
        emit_recurring_row(emitter, emit_frame, stack->frame);
    emit_list_end(emitter);
}

void emit_group_names(struct emitter *emitter, const struct group *group, enum report_grouping by)
{
    if (group->place)
        emit_string(emitter, grouping_kinds[by].place_key, group->place->bytes);
    if (group->place && group->class_name)
        emit_int(emitter, "line", group->line);
    if (group->class_name)
        emit_string(emitter, "class", group->class_name->bytes);
}

static void emit_group(struct emitter *emitter, const struct report *report,
                       const struct group *group)
{
    if (group->stack)
        emit_map_begin(emitter, NULL);
    else
        emit_row_begin(emitter, NULL);
    emit_group_names(emitter, group, report->options.by);
    emit_counts(emitter, group->counts, report->totals.known);
    if (group->stack)
        emit_frames(emitter, group->stack);
    emit_map_end(emitter);
}

static void emit_held(struct emitter *emitter, const uint64_t *counts, const bool *known)
{
    static const enum report_sort held[] = {SORT_RETAINED, SORT_BYTES, SORT_SURVIVORS,
                                            SORT_SURVIVOR_BYTES};
    for (size_t i = 0; i < G_N_ELEMENTS(held); i++)
        emit_measure(emitter, held[i], counts, known);
}

/* `rss` is the moment's own, or a later reading that came before the next count. */
static void emit_moment(struct emitter *emitter, const struct moment *moment, struct rss_point rss,
                        const bool *known)
{
    emit_map_begin(emitter, NULL);
    emit_time(emitter, "seconds", rss.at);
    emit_uint(emitter, "rss_bytes", rss.rss_bytes);
    if (rss.at != moment->at)
        emit_time(emitter, "counted_at", moment->at);
    emit_uint(emitter, "live_objects", moment->live_objects);
    emit_uint(emitter, "allocated", moment->allocated);
    emit_measure(emitter, SORT_ALLOCATED_BYTES, moment->counts, known);
    emit_held(emitter, moment->counts, known);
    emit_list_begin(emitter, "sites");
    for (guint i = 0; known[SORT_RETAINED] && moment->sites && i < moment->sites->len; i++) {
        const struct group *site = &g_array_index(moment->sites, struct group, i);
        emit_row_begin(emitter, NULL);
        emit_group_names(emitter, site, BY_SITE);
        emit_held(emitter, site->counts, known);
        emit_map_end(emitter);
    }
    emit_list_end(emitter);
    emit_map_end(emitter);
}

static void emit_timeline(struct emitter *emitter, const struct report *report)
{
    const struct moment *moments = (const void *)report->timeline->data;
    guint count = report->timeline->len;
    g_autoptr(GArray) between = timeline_rss_between(report->timeline, report->profile);
    const struct rss_point *rss = (const void *)between->data;
    if (count == 0 && between->len == 0)
        return;
    const struct moment start = {.live_objects = count ? moments[0].live_objects : 0};
    emit_list_begin(emitter, "timeline");
    for (guint i = 0, next = 0; i <= count; i++) {
        for (; next < between->len && (i == count || rss[next].at < moments[i].at); next++)
            emit_moment(emitter, i ? &moments[i - 1] : &start, rss[next], report->timeline_known);
        if (i < count)
            emit_moment(emitter, &moments[i],
                        (struct rss_point){moments[i].at, moments[i].rss_bytes},
                        report->timeline_known);
    }
    emit_list_end(emitter);
}

static void emit_groups(struct emitter *emitter, const struct report *report, FILE *out)
{
    emit_list_begin(emitter, grouping_kinds[report->options.by].list_key);
    for (guint i = 0; i < report->shown && !ferror(out); i++) {
        struct group group = ranking_raw_group(report->groups, i);
        emit_group(emitter, report, &group);
        report_progress(report, i, report->shown);
    }
    emit_list_end(emitter);
}

static void emit_all_sections(struct emitter *emitter, const struct report *report, FILE *out)
{
    if (report->options.by == BY_REQUIRE)
        emit_requires(emitter, report);
    else
        emit_groups(emitter, report, out);

    SCOPED(traces) traces = traces_of_profile(report->profile);
    emit_traces(emitter, traces, report->options.top);
    emit_native_report(emitter, report);
    emit_timeline(emitter, report);
}

struct error *structured_write(const struct report *report, FILE *out)
{
    g_autoptr(GPtrArray) warnings = report_warnings(report->profile);
    char *coverage = report_stack_coverage(report->profile, &report->options);
    if (coverage)
        g_ptr_array_add(warnings, coverage);
    struct emitter *emitter = emitter_create(report->options.format, out);
    emit_map_begin(emitter, NULL);
    emit_preamble(emitter, report->groups_estimated || report->options.native, warnings);
    emit_summary(emitter, report->profile);

    if (report->options.native)
        emit_native_report(emitter, report);
    else
        emit_all_sections(emitter, report, out);
    emit_map_end(emitter);
    return emitter_finish(emitter);
}
