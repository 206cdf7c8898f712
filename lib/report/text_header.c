#include <inttypes.h>

#include "base/text.h"
#include "report/grid.h"
#include "report/text_parts.h"

static char *shown(const char *bytes)
{
    return text_for_terminal(bytes ? bytes : "");
}

static void write_process(const struct report *report, FILE *out)
{
    const struct process_profile *first = report->first;
    g_autofree char *command = shown(first->command);
    g_autofree char *ruby = shown(first->ruby_version);
    fprintf(out, "Process    %" PRId32 " %s (Ruby %s), %s", first->pid, command, ruby,
            recording_state_name(first->state));
    guint others = report->profile->processes->len - 1;
    if (others > 0)
        fprintf(out, ", and %s more", figure_count(others).text);

    fprintf(out, "\nRecorded   %s from %s", figure_duration(first->duration).text,
            figure_date(first->started_at).text);
    if (first->unobserved > 0)
        fprintf(out, ", after %s unobserved", figure_duration(first->unobserved).text);
    if (first->sample > 1)
        fprintf(out, ", sampling 1 allocation in %s", figure_count(first->sample).text);
    fputc('\n', out);
}

static void write_totals(const struct totals *totals, FILE *out)
{
    fprintf(out, "Allocated  %s object%s", figure_estimate(totals->allocated, totals->sampled).text,
            plural(totals->allocated));
    if (totals->seen != totals->allocated && (totals->sampled || totals->vm_checked))
        fprintf(out, "; memprof saw %s", figure_count(totals->seen).text);
    if (!totals->vm_checked)
        fputs(", not checked against Ruby's own count\n", out);
    else if (totals->seen == totals->vm_allocated)
        fputs(", the same as Ruby's own count\n", out);
    else
        fprintf(out, ", but Ruby counted %s\n", figure_count(totals->vm_allocated).text);

    if (totals->bytes_known)
        fprintf(out, "Retained   %s%s object%s of %s, which a full GC would keep at %s\n",
                totals->untracked > 0 ? "at least " : "",
                figure_estimate(totals->retained, totals->sampled).text, plural(totals->retained),
                figure_size(totals->retained_bytes, totals->sampled).text,
                figure_duration(totals->retained_at).text);
    else if (totals->retained_known)
        fprintf(out, "Retained   %s%s object%s, not yet freed at %s\n",
                totals->untracked > 0 ? "at least " : "",
                figure_estimate(totals->retained, totals->sampled).text, plural(totals->retained),
                figure_duration(totals->retained_at).text);
    else
        fputs("Retained   not counted\n", out);
}

static void write_processes(const struct profile *profile, FILE *out)
{
    static const char *const headings[] = {"ALLOCATED", "RETAINED",   "PID",    "STATE",
                                           "RECORDED",  "UNOBSERVED", "COMMAND"};
    struct grid *grid = grid_create(G_N_ELEMENTS(headings) - 1);
    for (size_t i = 0; i < G_N_ELEMENTS(headings); i++)
        grid_add(grid, headings[i]);

    for (guint i = 0; i < profile->processes->len; i++) {
        const struct process_profile *process = profile->processes->pdata[i];
        struct totals totals = totals_of_process(process);
        g_autofree char *pid = g_strdup_printf("%" PRId32, process->pid);
        g_autofree char *command = shown(process->command);
        grid_add(grid, figure_estimate(totals.allocated, totals.sampled).text);
        grid_add(grid, figure_retained(&totals, totals.retained, totals.sampled).text);
        grid_add(grid, pid);
        grid_add(grid, recording_state_name(process->state));
        grid_add(grid, figure_duration(process->duration).text);
        grid_add(grid, process->unobserved ? figure_duration(process->unobserved).text : "-");
        grid_add(grid, command);
    }
    fputc('\n', out);
    grid_write(grid, out);
    grid_destroy(grid);
}

void text_write_header(const struct report *report, FILE *out)
{
    write_process(report, out);
    write_totals(&report->totals, out);
    if (report->profile->processes->len > 1)
        write_processes(report->profile, out);
}
