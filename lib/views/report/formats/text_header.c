#include <inttypes.h>

#include "base/escape.h"
#include "views/report/formats/text_parts.h"

char *sentence_of_process(const struct profile *profile)
{
    const struct process_profile *first = profile->processes->pdata[0];
    g_autoptr(GString) line = g_string_new(NULL);
    g_string_printf(
        line, "%" PRId32 " %s (Ruby %s), %s", first->pid, first->command ? first->command : "",
        first->ruby_version ? first->ruby_version : "", recording_state_name(first->state));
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

char *sentence_of_allocated(const struct totals *totals)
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

char *sentence_of_retained(const struct totals *totals)
{
    if (!totals->retained_known)
        return g_strdup("not counted");
    GString *line = g_string_new(totals->untracked > 0 ? "at least " : "");
    g_string_append_printf(line, "%s object%s",
                           figure_estimate(totals->retained, totals->sampled).text,
                           plural(totals->retained));
    if (totals->bytes_known)
        g_string_append_printf(line, " of %s, which a full GC would keep",
                               figure_size(totals->retained_bytes, totals->sampled).text);
    else
        g_string_append(line, ", not yet freed");
    g_string_append_printf(line, " at %s", figure_duration(totals->retained_at).text);
    return g_string_free(line, FALSE);
}

static void write_processes(const struct profile *profile, FILE *out)
{
    static const char *const headings[] = {"ALLOCATED", "RETAINED",   "PID",     "STATE",
                                           "RECORDED",  "UNOBSERVED", "COMMAND", NULL};
    SCOPED(grid) grid = grid_create_headed(headings);
    for (guint i = 0; i < profile->processes->len; i++) {
        const struct process_profile *process = profile->processes->pdata[i];
        struct totals totals = totals_of_process(process);
        g_autofree char *pid = g_strdup_printf("%" PRId32, process->pid);
        grid_add(grid, figure_estimate(totals.allocated, totals.sampled).text);
        grid_add(grid, figure_retained(&totals, totals.retained, totals.sampled).text);
        grid_add(grid, pid);
        grid_add(grid, recording_state_name(process->state));
        grid_add(grid, figure_duration(process->duration).text);
        grid_add(grid, process->unobserved ? figure_duration(process->unobserved).text : "-");
        grid_add_name(grid, STYLE_PLAIN, process->command);
    }
    fputc('\n', out);
    grid_write(grid, out);
}

void text_write_header(const struct report *report, FILE *out)
{
    struct terminal terminal = terminal_of(out);
    g_autofree char *process = sentence_of_process(report->profile);
    g_autofree char *recording = sentence_of_recording(report->profile);
    g_autofree char *allocated = sentence_of_allocated(&report->totals);
    g_autofree char *retained = sentence_of_retained(&report->totals);
    terminal_line(&terminal, "Process    ", STYLE_PLAIN, "%s", process);
    terminal_line(&terminal, "Recorded   ", STYLE_PLAIN, "%s", recording);
    terminal_line(&terminal, "Allocated  ", STYLE_PLAIN, "%s", allocated);
    terminal_line(&terminal, "Retained   ", STYLE_PLAIN, "%s", retained);
    if (report->profile->processes->len > 1)
        write_processes(report->profile, out);
}
