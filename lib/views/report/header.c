#include "views/report/header.h"

#include <inttypes.h>

#include "base/escape.h"
#include "render/figures.h"

char *sentence_of_process(const struct profile *profile)
{
    const struct process_profile *first = profile->processes->pdata[0];
    g_autoptr(GString) line = g_string_new(NULL);
    g_string_printf(line, "%" PRId32 " %s (Ruby %s), %s", first->pid, process_profile_title(first),
                    first->ruby_version ? first->ruby_version : "",
                    recording_state_name(first->state));
    if (profile->processes->len > 1)
        g_string_append_printf(line, ", and %s more",
                               figure_count(profile->processes->len - 1).text);
    return text_for_terminal(line->str);
}

char *sentence_of_recording(const struct profile *profile)
{
    const struct process_profile *first = profile->processes->pdata[0];
    GString *line = g_string_new(NULL);
    g_string_printf(line, "%s from %s", figure_duration(first->duration).text,
                    figure_date(first->started_at).text);
    if (first->unobserved > 0)
        g_string_append_printf(line, ", after %s unobserved",
                               figure_duration(first->unobserved).text);
    if (first->sample > 1)
        g_string_append_printf(line, ", sampling 1 allocation in %s",
                               figure_count(first->sample).text);
    return g_string_free(line, FALSE);
}

static void append_check(GString *line, const struct totals *totals)
{
    bool is_whole = !totals->missed_children && !totals->unobserved_children;
    if (!totals->vm_checked)
        g_string_append(line, ", not checked against Ruby's own count");
    else if (totals->counted != totals->vm_allocated)
        g_string_append_printf(line, ", but Ruby counted %s",
                               figure_count(totals->vm_allocated).text);
    else if (totals->vm_differs)
        g_string_append(line, ", but Ruby counted otherwise in some processes");
    else if (totals->estimate_is_off)
        g_string_append(line, ", which is too far from that estimate");
    else if (is_whole)
        g_string_append(line, ", the same as Ruby's own count");
}

static char *sentence_of_allocated(const struct totals *totals)
{
    GString *line = g_string_new(NULL);
    g_string_printf(line, "%s object%s", figure_estimate(totals->allocated, totals->sampled).text,
                    plural(totals->allocated));
    if (totals->sampled && (totals->seen || totals->allocated))
        g_string_append_printf(line, "; memprof saw %s", figure_count(totals->seen).text);
    append_check(line, totals);
    if (totals->missed_children)
        g_string_append_printf(line, "; %s missed", figure_children(totals->missed_children).text);
    if (totals->unobserved_children)
        g_string_append_printf(line, "; %s ran unobserved at first",
                               figure_children(totals->unobserved_children).text);
    return g_string_free(line, FALSE);
}

static char *sentence_of_retained(const struct totals *totals)
{
    if (!totals->retained_known)
        return g_strdup("not counted");
    GString *line = g_string_new(totals->untracked > 0 ? "at least " : "");
    g_string_append_printf(line, "%s object%s",
                           figure_estimate(totals->retained, totals->sampled).text,
                           plural(totals->retained));
    if (totals->after_gc)
        g_string_append_printf(line, " of %s, which a full GC would keep",
                               figure_size(totals->retained_bytes, totals->sampled).text);
    else
        g_string_append(line, ", not yet freed");
    g_string_append_printf(line, " at %s", figure_duration(totals->retained_at).text);
    return g_string_free(line, FALSE);
}

void report_add_facts(const struct report *report, const struct facts *facts)
{
    g_autofree char *recording = sentence_of_recording(report->profile);
    g_autofree char *allocated = sentence_of_allocated(&report->totals);
    g_autofree char *retained = sentence_of_retained(&report->totals);
    facts_add(facts, "Recorded", "%s", recording);
    facts_add(facts, "Allocated", "%s", allocated);
    facts_add(facts, "Retained", "%s", retained);
}

struct table *table_of_processes(const struct profile *profile)
{
    struct table *table = table_create();
    for (guint i = 0; i < profile->processes->len; i++) {
        const struct process_profile *process = profile->processes->pdata[i];
        struct totals totals = totals_of_process(process);
        const char *command = process->command ? process->command : "";
        g_autofree char *pid = g_strdup_printf("%" PRId32, process->pid);
        g_autofree char *title = g_strconcat(pid, " ", process_profile_title(process), NULL);
        table_add_row(table);
        table_put_int(table, "pid", process->pid);
        table_put_text(table, "command", command);
        table_put_text(table, "state", recording_state_name(process->state));
        table_put_time(table, "seconds", process->duration);
        table_put_time(table, "unobserved_ms", process->unobserved);
        for (enum report_sort measure = 0; measure < SORT_COUNT; measure++)
            table_put_estimate(table, measure_kinds[measure].key,
                               totals.known[measure] ? &totals.counts[measure] : NULL,
                               totals.sampled);
        table_put_text(table, "title", process_profile_title(process));
        table_put_text(table, "ended_by", ended_by_name(process->ended_by));
        table_put_estimate(table, "signal", process->signal ? &(uint64_t){process->signal} : NULL,
                           false);
        table_put_text(table, "_pid", pid);
        table_put_text(table, "_title", title);
        if (process->unobserved)
            table_put_time(table, "_unobserved", process->unobserved);
    }
    return table;
}
