/* The YAML and JSON reports. Scripts depend on these keys: add to them, but change none. */
#include "render/figures.h"
#include "views/report/formats/structured_parts.h"
#include "views/report/header.h"
#include "views/report/native_report.h"
#include "views/report/traces_report.h"

static void emit_count_if(struct emitter *emitter, const char *key, uint64_t count, bool known)
{
    if (known)
        emit_uint(emitter, key, count);
    else
        emit_null(emitter, key);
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
    emit_count_if(emitter, "retained", totals->retained, totals->retained_known);
    if (totals->after_gc)
        emit_uint(emitter, "retained_bytes", totals->retained_bytes);
    if (totals->retained_known)
        emit_time(emitter, "retained_at", totals->retained_at);
    else
        emit_null(emitter, "retained_at");
    emit_map_end(emitter);
}

void emit_summary(struct emitter *emitter, const struct profile *profile)
{
    struct totals totals = totals_of_profile(profile);
    emit_process(emitter, profile->processes->pdata[0]);
    emit_recording(emitter, profile->processes->pdata[0], &totals);
    emit_objects(emitter, &totals);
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
        emit_string(emitter, by == BY_GEM ? "gem" : "file", group->place->bytes);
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
    emit_uint(emitter, "allocated", group->allocated);
    emit_count_if(emitter, "retained", group->retained, report->totals.retained_known);
    if (report->totals.after_gc)
        emit_uint(emitter, "retained_bytes", group->retained_bytes);
    if (group->stack)
        emit_frames(emitter, group->stack);
    emit_map_end(emitter);
}

static void emit_moment(struct emitter *emitter, const struct moment *moment, bool retained_known)
{
    emit_map_begin(emitter, NULL);
    emit_time(emitter, "seconds", moment->at);
    emit_uint(emitter, "rss_bytes", moment->rss_bytes);
    emit_uint(emitter, "live_objects", moment->live_objects);
    emit_uint(emitter, "allocated", moment->allocated);
    emit_count_if(emitter, "retained", moment->retained, retained_known);
    emit_list_begin(emitter, "sites");
    for (guint i = 0; retained_known && i < moment->sites->len; i++) {
        const struct group *site = &g_array_index(moment->sites, struct group, i);
        emit_row_begin(emitter, NULL);
        emit_group_names(emitter, site, BY_SITE);
        emit_uint(emitter, "retained", site->retained);
        emit_map_end(emitter);
    }
    emit_list_end(emitter);
    emit_map_end(emitter);
}

static void emit_timeline(struct emitter *emitter, const struct report *report)
{
    if (report->timeline->len == 0)
        return;
    emit_list_begin(emitter, "timeline");
    for (guint i = 0; i < report->timeline->len; i++)
        emit_moment(emitter, &g_array_index(report->timeline, struct moment, i),
                    report->totals.retained_known);
    emit_list_end(emitter);
}

const char *grouping_list_key(enum report_grouping by)
{
    static const char *const list_keys[] = {
        [BY_SITE] = "sites", [BY_CLASS] = "classes", [BY_FILE] = "files",
        [BY_GEM] = "gems",   [BY_APP] = "sites",     [BY_STACK] = "stacks",
    };
    return list_keys[by];
}

struct error *structured_write(const struct report *report, FILE *out)
{
    g_autoptr(GPtrArray) warnings = report_warnings(report->profile);
    struct emitter *emitter = emitter_create(report->options.format, out);
    emit_map_begin(emitter, NULL);
    emit_preamble(emitter, report->groups_estimated || report->options.native, warnings);
    emit_summary(emitter, report->profile);

    if (report->options.native) {
        emit_native_report(emitter, report);
        emit_map_end(emitter);
        return emitter_finish(emitter);
    }
    emit_list_begin(emitter, grouping_list_key(report->options.by));
    for (guint i = 0; i < report->shown && !ferror(out); i++) {
        struct group group = ranking_raw_group(report->groups, i);
        emit_group(emitter, report, &group);
        report_progress(report, i, report->shown);
    }
    emit_list_end(emitter);

    SCOPED(traces) traces = traces_of_profile(report->profile);
    emit_traces(emitter, traces, report->options.top);
    emit_native_report(emitter, report);
    emit_timeline(emitter, report);
    emit_map_end(emitter);
    return emitter_finish(emitter);
}
