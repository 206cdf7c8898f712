#include <inttypes.h>
#include <stdio.h>

#include "analysis/counts.h"
#include "analysis/grouping.h"
#include "analysis/totals.h"
#include "analysis/warnings.h"
#include "base/sentences.h"
#include "render/figures.h"

struct warner {
    GPtrArray *warnings;
    char prefix[24];
};

G_GNUC_PRINTF(2, 3) static void add_warning(struct warner *warner, const char *format, ...)
{
    GString *sentence = g_string_new(warner->prefix);
    va_list arguments;
    va_start(arguments, format);
    g_string_append_vprintf(sentence, format, arguments);
    va_end(arguments);
    g_ptr_array_add(warner->warnings, g_string_free(sentence, FALSE));
}

static void compare_with_vm(struct warner *warner, uint64_t seen, uint64_t counted)
{
    if (seen < counted)
        add_warning(warner,
                    "memprof missed %s of the %s allocations that Ruby counted (%s), so the "
                    "counts are too low; a missed object may count as retained "
                    "for the line that had its slot before",
                    figure_count(counted - seen).text, figure_count(counted).text,
                    figure_share(counted - seen, counted).text);
    else if (seen > counted)
        add_warning(warner,
                    "memprof saw %s more allocation%s than the %s that Ruby counted, so the "
                    "counts may be too high",
                    figure_count(seen - counted).text, plural(seen - counted),
                    figure_count(counted).text);
}

static const char *why_unchecked(enum unchecked_reason reason)
{
    switch (reason) {
    case UNCHECKED_TOO_EARLY:
        return "the process allocated too little for a first comparison; record for longer";
    case UNCHECKED_RACTORS:
        return "that count is not exact once several Ractors have run";
    case UNCHECKED_NO_COUNT:
        return "this Ruby has no such count, or no function with which memprof can read it";
    case UNCHECKED_IMPLAUSIBLE:
        return "that count had a value that makes no sense";
    case UNCHECKED_UNKNOWN:
        break;
    }
    return "it could not be read; the profile does not say why";
}

static void warn_about_counts(struct warner *warner, const struct process_profile *process,
                              const struct totals *totals)
{
    if (totals->vm_checked)
        compare_with_vm(warner, totals->counted, totals->vm_allocated);
    else if (totals->seen || totals->allocated)
        add_warning(warner, "the counts were not checked against Ruby's own count, because %s",
                    why_unchecked(process->unchecked_reason));
    if (!totals->vm_checked && totals->counted < totals->seen)
        add_warning(
            warner, "memprof lost %s of the %s allocations that it saw, so the counts are too low",
            figure_count(totals->seen - totals->counted).text, figure_count(totals->seen).text);
    if (totals->estimate_is_off)
        add_warning(warner,
                    "the samples stand for %s allocations and memprof saw %s, which chance does "
                    "not explain, so the estimates are too %s; record without --sample",
                    figure_count(totals->allocated).text, figure_count(totals->seen).text,
                    totals->allocated < totals->seen ? "low" : "high");
}

/* Says that the tables were full, with the limit that made them so and how to lift it. */
static void warn_of_full_tables(struct warner *warner, const struct process_profile *process,
                                const char *loss, const char *other_fix)
{
    g_autofree char *size = process->table_limit
                                ? g_strdup_printf(" at %s", figure_bytes(process->table_limit).text)
                                : g_strdup("");
    bool by_room = process->limited_by_room;
    add_warning(warner, "memprof's tables were full%s%s, %s; raise %s%s", size,
                by_room ? ", all the room that the process's memory limit left" : "", loss,
                by_room ? "that limit" : "--max-memory", other_fix);
}

static void warn_about_lost_objects(struct warner *warner, const struct process_profile *process,
                                    const struct totals *totals)
{
    if (totals->dropped > 0) {
        g_autofree char *loss = g_strdup_printf(
            "leaving %s object%s (%s) unattributed; the totals still count every one",
            figure_estimate(totals->dropped, totals->sampled).text, plural(totals->dropped),
            figure_share(totals->dropped, totals->allocated).text);
        warn_of_full_tables(warner, process, loss, " to see all sites");
    }
    if (totals->untracked > 0) {
        g_autofree char *loss = g_strdup_printf(
            "with no room to follow %s object%s, so the retained counts are a lower bound",
            figure_estimate(totals->untracked, totals->sampled).text, plural(totals->untracked));
        warn_of_full_tables(warner, process, loss, "");
    }
}

static void warn_about_lost_stacks(struct warner *warner, const struct process_profile *process)
{
    uint64_t taken = 0;
    uint64_t lost = 0;
    for (guint i = 0; i < process->rows->len; i++) {
        const struct profile_row *row = &g_array_index(process->rows, struct profile_row, i);
        if (!row->stack)
            continue;
        count_add(&taken, row->allocated, row_stack_weight(process, row));
        if (row_lost_its_stack(process, row))
            count_add(&lost, row->allocated, row_stack_weight(process, row));
    }
    if (lost == 0)
        return;
    g_autofree char *loss = g_strdup_printf(
        "with no room for %s of the stacks, which --by stack and --by app show as unattributed",
        figure_share(lost, taken).text);
    warn_of_full_tables(warner, process, loss, ", or take fewer with --stacks");
}

static void warn_about_tracers(struct warner *warner, const GPtrArray *tables)
{
    for (guint i = 0; i < tables->len; i++) {
        const struct trace_table *table = tables->pdata[i];
        for (guint r = 0; table->kind->role == ROLE_WARNINGS && r < table->rows->len; r++)
            add_warning(warner, "in the %.64s tracer, %s", table->tracer,
                        ((const struct trace_row *)table->rows->pdata[r])->label);
    }
}

static void warn_about_native(struct warner *warner, const struct process_profile *process)
{
    const struct native_profile *native = &process->native;
    if (native->untracked_bytes)
        add_warning(warner,
                    "memprof had no room to follow %s from malloc and mmap, so the retained "
                    "bytes are a lower bound; raise %s or --native-interval",
                    figure_size(native->untracked_bytes, true).text,
                    process->limited_by_room ? "the process's memory limit" : "--max-memory");
    for (guint i = 0; i < native->notes->len; i++)
        add_warning(warner, "%s", (const char *)native->notes->pdata[i]);
}

static void warn_about(struct warner *warner, const struct process_profile *process)
{
    struct totals totals = totals_of_process(process);
    if (process->incomplete)
        add_warning(warner,
                    "the recording is incomplete: memprof's keeper process died, so this is its "
                    "last checkpoint, from %s after the start",
                    figure_duration(process->duration).text);
    if (process->untested_ruby)
        add_warning(warner, "this Ruby is newer than any that memprof was tested on, so the "
                            "retained counts are unchecked");
    if (process->layout == LAYOUT_API)
        add_warning(warner, "memprof could not read this Ruby's frames directly and used its API, "
                            "which is slower, leaves classes and C methods out of stacks, on "
                            "Ruby 2.6 to 3.2 can put a literal one line early, and from 3.2 on "
                            "gives buffers no line");
    warn_about_counts(warner, process, &totals);
    warn_about_lost_objects(warner, process, &totals);
    warn_about_lost_stacks(warner, process);
    warn_about_native(warner, process);
    warn_about_tracers(warner, process->traces->tables);
    if (!totals.retained_known && totals.allocated > 0 && !process->left_out_of_gc)
        add_warning(warner, "retained objects could not be counted, so only allocations are shown");
}

GPtrArray *report_warnings(const struct profile *profile)
{
    struct warner warner = {.warnings = sentences_create()};
    for (guint i = 0; i < profile->processes->len; i++) {
        const struct process_profile *process = profile->processes->pdata[i];
        if (profile->processes->len > 1)
            snprintf(warner.prefix, sizeof(warner.prefix), "pid %" PRId32 ": ", process->pid);
        warn_about(&warner, process);
    }
    g_ptr_array_extend_and_steal(warner.warnings, profile_mismatches(profile));
    return warner.warnings;
}
