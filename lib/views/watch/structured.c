#include "views/leaks/leaks.h"
#include "views/watch/wording.h"

static void emit_process(struct emitter *emitter, const struct incident *incident)
{
    const struct process_profile *process = incident_process(incident);
    emit_map_begin(emitter, "process");
    emit_int(emitter, "pid", process->pid);
    emit_string(emitter, "command", process_profile_title(process));
    emit_string(emitter, "ruby", process->ruby_version);
    emit_string(emitter, "container", incident->container);
    emit_string(emitter, "ended_by", ended_by_name(process->ended_by));
    emit_unless_zero(emitter, "signal", process->signal);
    emit_unless_zero(emitter, "exit_status", incident->exit_status);
    emit_unless_zero(emitter, "rss_bytes", incident->rss_bytes);
    emit_unless_zero(emitter, "rss_before_bytes", incident->rss_before);
    emit_unless_zero(emitter, "limit_bytes", incident->limit_bytes);
    emit_map_end(emitter);
}

static void emit_groups(struct emitter *emitter, const char *key, const GArray *groups,
                        enum report_sort measure)
{
    emit_list_begin(emitter, key);
    for (guint i = 0; i < groups->len; i++) {
        const struct group *group = held_group(groups, i);
        emit_row_begin(emitter, NULL);
        if (group->class_name) {
            emit_place(emitter, group->place->bytes, group->line);
            emit_string(emitter, "class", group->class_name->bytes);
        } else {
            emit_string(emitter, "entry", group->place->bytes);
        }
        emit_uint(emitter, "bytes", group->counts[measure]);
        emit_map_end(emitter);
    }
    emit_list_end(emitter);
}

static void emit_held(struct emitter *emitter, const struct incident *incident)
{
    SCOPED(held) held = held_create(incident);
    if (!held->is_known) {
        emit_null(emitter, "held");
        return;
    }
    emit_map_begin(emitter, "held");
    emit_string(emitter, "measure", measure_kinds[held->measure].key);
    emit_bool(emitter, "estimated", true);
    emit_string(emitter, "at", figure_date(incident_process(incident)->started_at + held->at).text);
    emit_uint(emitter, "bytes", held->bytes);
    emit_groups(emitter, "sites", held->sites, held->measure);
    emit_groups(emitter, "app_lines", held->app_lines, held->measure);
    emit_groups(emitter, "entries", held->entries, held->measure);
    emit_map_end(emitter);
}

struct error *incident_write_json(const struct incident *incident, FILE *out)
{
    g_autofree char *summary = incident_summary(incident);
    g_autofree char *sentence =
        g_strdup_printf("Process %d %s", incident_process(incident)->pid, summary);
    g_autoptr(GPtrArray) warnings = report_warnings(incident->profile);
    struct emitter *emitter = emitter_create(FORMAT_JSON, out);
    emit_map_begin(emitter, NULL);
    emit_preamble(emitter, false, warnings);
    emit_string(emitter, "reason", incident_reason_names[incident->reason]);
    emit_string(emitter, "at", figure_date(incident->at).text);
    emit_string(emitter, "summary", sentence);
    emit_process(emitter, incident);
    emit_held(emitter, incident);
    emit_string(emitter, "analysed_at",
                incident->leaks ? figure_date(incident->analysed_at).text : NULL);
    if (incident->leaks)
        leaks_emit(
            &(struct leaks_view){incident->leaks, FORMAT_JSON, .warnings = incident->leak_warnings},
            "leaks", emitter);
    else
        emit_null(emitter, "leaks");
    emit_map_end(emitter);
    return emitter_finish(emitter);
}
