#include "views/report/header.h"

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/escape.h"
#include "render/figures.h"

/* A count that is older than this at the end of a recording is not that of its end. */
#define STALE_AFTER MILLISECONDS(200)
#define MAX_ENDINGS 3
#define MAX_TITLE_WIDTH 60 /* a title can be a whole command line */
/* So many bytes of survivors look like a leak, although they may be old garbage. */
#define NOTABLE_SURVIVOR_BYTES (16U << 20)
/* The highest RSS gets a mention of its own if it is this much above that at the peak. */
#define NOTABLE_RSS_RATIO 1.2

/* In a word or two. */
static const char *state_of(const struct process_profile *process)
{
    if (process->ended_by == ENDED_BY_OOM_KILL)
        return "OOM-killed";
    if (process->ended_by == ENDED_BY_SIGNAL)
        return "killed";
    return process->ended_by == ENDED_BY_EXEC ? "replaced" : recording_state_name(process->state);
}

char *sentence_of_process(const struct profile *profile)
{
    const struct process_profile *first = profile->processes->pdata[0];
    g_autofree char *whole = text_for_terminal(process_profile_title(first));
    g_autofree char *title = text_fit(whole, MAX_TITLE_WIDTH);
    g_autofree char *ruby = text_for_terminal(first->ruby_version ? first->ruby_version : "");
    GString *line = g_string_new(NULL);
    g_string_printf(line, "%" PRId32 " %s (Ruby %s), %s", first->pid, title, ruby, state_of(first));
    guint count = profile_recorded_count(profile);
    if (count > 1)
        g_string_append_printf(line, ", and %s more", figure_count(count - 1).text);
    return g_string_free(line, FALSE);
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

/* As in "1.5 MiB in 1,234 objects". */
static void append_amount(GString *line, const struct totals *totals, enum report_sort bytes,
                          enum report_sort objects)
{
    if (totals->known[bytes])
        g_string_append_printf(line, "%s in ",
                               figure_size(totals->counts[bytes], totals->sampled).text);
    g_string_append_printf(line, "%s object%s",
                           figure_estimate(totals->counts[objects], totals->sampled).text,
                           plural(totals->counts[objects]));
}

static char *sentence_of_allocated(const struct totals *totals)
{
    GString *line = g_string_new(NULL);
    append_amount(line, totals, SORT_ALLOCATED_BYTES, SORT_ALLOCATED);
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

/* Whether it ended with no count of its retained objects at that moment. */
static bool is_from_checkpoint(const struct process_profile *process)
{
    return process->retained_known && process->state == STATE_EXITED &&
           (process->ended_by == ENDED_BY_OOM_KILL ||
            process->duration > count_sum(process->retained_at, STALE_AFTER));
}

static void append_checkpoints(GString *line, const struct profile *profile)
{
    const struct process_profile *first = profile->processes->pdata[0];
    guint count = 0;
    for (guint i = 0; i < profile->processes->len; i++)
        count += is_from_checkpoint(profile->processes->pdata[i]);
    if (count && profile->processes->len > 1)
        g_string_append_printf(line, "; for %u process%s that ended, only the last checkpoint",
                               count, count == 1 ? "" : "es");
    else if (count)
        g_string_append_printf(line, "; this is only the last checkpoint, %s before the end",
                               figure_duration(rise(first->retained_at, first->duration)).text);
}

static char *sentence_of_retained(const struct profile *profile, const struct totals *totals)
{
    if (!totals->retained_known)
        return g_strdup("not counted");
    GString *line = g_string_new(totals->untracked > 0 ? "at least " : "");
    append_amount(line, totals, SORT_BYTES, SORT_RETAINED);
    g_string_append_printf(line, " at %s, %s", figure_duration(totals->retained_at).text,
                           totals->after_gc ? "which a full GC would keep" : "garbage included");
    append_checkpoints(line, profile);
    return g_string_free(line, FALSE);
}

static void add_survivors(const struct totals *totals, const struct facts *facts)
{
    if (!totals->known[SORT_SURVIVORS] || totals->after_gc)
        return;
    g_autoptr(GString) line = g_string_new(NULL);
    append_amount(line, totals, SORT_SURVIVOR_BYTES, SORT_SURVIVORS);
    facts_add(facts, "Survivors", "%s, the part that has outlived collections%s", line->str,
              totals->survivor_bytes >= NOTABLE_SURVIVOR_BYTES
                  ? "; any that died since then await a major GC, and --gc leaves them out"
                  : "");
}

/* NULL if its state says all that is known. */
static char *sentence_of_ending(const struct process_profile *process)
{
    struct figure when = figure_duration(process->duration);
    if (process->ended_by == ENDED_BY_OOM_KILL) {
        uint64_t rss = process_highest_rss(process).rss_bytes;
        return g_strdup_printf("killed by the kernel for lack of memory (an OOM kill) at %s%s%s",
                               when.text, rss ? ", after its RSS reached " : "",
                               rss ? figure_bytes(rss).text : "");
    }
    if (process->ended_by == ENDED_BY_SIGNAL && process->signal)
        return g_strdup_printf("by signal %" PRIu32 " (%s) at %s", process->signal,
                               strsignal((int)process->signal), when.text);
    if (process->ended_by == ENDED_BY_EXEC)
        return g_strdup_printf("by becoming another program (exec) at %s", when.text);
    if (process->ended_by >= ENDED_BY_UNKNOWN)
        return g_strdup_printf("at %s; memprof could not learn how", when.text);
    return NULL;
}

/* Workers end all the time, so of the others only an OOM kill is news. */
static void add_endings(const struct profile *profile, const struct facts *facts)
{
    for (guint i = 0, count = 0; i < profile->processes->len && count < MAX_ENDINGS; i++) {
        const struct process_profile *process = profile->processes->pdata[i];
        g_autofree char *ending =
            i == 0 || process->ended_by == ENDED_BY_OOM_KILL ? sentence_of_ending(process) : NULL;
        if (ending && i == 0)
            facts_add(facts, "Ended", "%s", ending);
        else if (ending)
            facts_add(facts, "Ended", "%" PRId32 " %s: %s", process->pid,
                      process_profile_title(process), ending);
        count += ending != NULL;
    }
}

static void add_peak(const struct report *report, const struct facts *facts)
{
    uint64_t bytes;
    const struct process_profile *process = profile_highest_peak(report->profile, &bytes);
    if (!process || !report->totals.known[SORT_PEAK])
        return;
    const struct profile_peak *peak = &process->peak;
    bool estimated = report->totals.sampled || peak->is_estimate;
    g_autoptr(GString) line = g_string_new(figure_size(bytes, estimated).text);
    g_string_append_printf(line, " retained at %s", figure_duration(peak->at).text);
    if (report->profile->processes->len > 1)
        g_string_append_printf(line, " by %" PRId32 " %s", process->pid,
                               process_profile_title(process));
    if (peak->rss_bytes)
        g_string_append_printf(line, ", when RSS was %s", figure_bytes(peak->rss_bytes).text);
    if (peak->garbage_bytes)
        g_string_append_printf(line, "; at least %s (%s) was garbage that awaited a GC",
                               figure_bytes(MIN(peak->garbage_bytes, bytes)).text,
                               figure_share(MIN(peak->garbage_bytes, bytes), bytes).text);
    struct rss_point highest = process_highest_rss(process);
    if ((double)highest.rss_bytes > (double)peak->rss_bytes * NOTABLE_RSS_RATIO)
        g_string_append_printf(line, "; RSS was highest at %s, with %s",
                               figure_duration(highest.at).text,
                               figure_bytes(highest.rss_bytes).text);
    if (report->totals.peak_bytes - bytes > bytes / 100)
        g_string_append_printf(line, "; the rows add up each process's own peak, to %s",
                               figure_size(report->totals.peak_bytes, estimated).text);
    facts_add(facts, "Peak", "%s", line->str);
}

void report_add_facts(const struct report *report, const struct facts *facts)
{
    g_autofree char *recording = sentence_of_recording(report->profile);
    g_autofree char *allocated = sentence_of_allocated(&report->totals);
    g_autofree char *retained = sentence_of_retained(report->profile, &report->totals);
    facts_add(facts, "Recorded", "%s", recording);
    add_endings(report->profile, facts);
    add_peak(report, facts);
    facts_add(facts, "Allocated", "%s", allocated);
    facts_add(facts, "Retained", "%s", retained);
    add_survivors(&report->totals, facts);
}

struct table_column column_of_measure(enum report_sort measure, const char *heading)
{
    return (struct table_column){measure_kinds[measure].key, heading,
                                 .unit = measure_kinds[measure].is_bytes ? UNIT_BYTES : UNIT_COUNT};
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
        table_put_text(table, "_state", state_of(process));
        table_put_text(table, "_pid", pid);
        table_put_text(table, "_title", title);
        if (process->unobserved)
            table_put_time(table, "_unobserved", process->unobserved);
    }
    return table;
}
