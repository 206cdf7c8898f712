#include <inttypes.h>

#include "profile/trace_remarks.h"
#include "report/counts.h"
#include "report/figures.h"
#include "report/grouping.h"
#include "report/report.h"
#include "report/totals.h"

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
                    "counts are too low",
                    figure_count(counted - seen).text, figure_count(counted).text,
                    figure_share(counted - seen, counted).text);
    else if (seen > counted)
        add_warning(warner,
                    "memprof saw %s more allocation%s than the %s that Ruby counted, so the "
                    "counts may be too high",
                    figure_count(seen - counted).text, plural(seen - counted),
                    figure_count(counted).text);
}

static void warn_about_lost_stacks(struct warner *warner, const struct process_profile *process)
{
    uint64_t taken = 0;
    uint64_t lost = 0;
    for (guint i = 0; i < process->rows->len; i++) {
        const struct profile_row *row = &g_array_index(process->rows, struct profile_row, i);
        if (!row->stack)
            continue;
        taken = count_sum(taken, row->allocated);
        if (row_lost_its_stack(process, row))
            lost = count_sum(lost, row->allocated);
    }
    if (lost > 0)
        add_warning(warner,
                    "memprof had no room for %s of the stacks, which --by stack and --by app show "
                    "as unattributed; raise --max-memory, or take fewer with --stacks",
                    figure_share(lost, taken).text);
}

static void warn_about_tracers(struct warner *warner, const GPtrArray *tables)
{
    for (guint i = 0; i < tables->len; i++) {
        const struct trace_table *table = tables->pdata[i];
        for (guint r = 0; g_str_equal(table->name, TRACE_WARNINGS) && r < table->rows->len; r++)
            add_warning(warner, "in the %s tracer, %s", table->tracer,
                        ((const struct trace_row *)table->rows->pdata[r])->label);
    }
}

static void warn_about_native(struct warner *warner, const struct native_profile *native)
{
    if (native->untracked_bytes)
        add_warning(warner,
                    "memprof had no room to follow %s from malloc and mmap, so the bytes still "
                    "held are a lower bound; raise --max-memory or --native-interval",
                    figure_size(native->untracked_bytes, true).text);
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
    if (process->layout == LAYOUT_API)
        add_warning(warner, "memprof could not read this Ruby's frames directly and used its API, "
                            "which is slower, leaves classes and C methods out of stacks, and on "
                            "Ruby 2.6 to 3.2 can put a literal one line early");
    if (totals.vm_checked)
        compare_with_vm(warner, totals.seen, totals.vm_allocated);
    if (totals.dropped > 0)
        add_warning(warner,
                    "memprof's tables filled up, leaving %s object%s (%s) unattributed; the "
                    "totals still count every one; raise --max-memory to see all sites",
                    figure_estimate(totals.dropped, totals.sampled).text, plural(totals.dropped),
                    figure_share(totals.dropped, totals.allocated).text);
    warn_about_lost_stacks(warner, process);
    warn_about_native(warner, &process->native);
    warn_about_tracers(warner, process->traces->tables);
    if (totals.untracked > 0)
        add_warning(warner,
                    "memprof had no room to follow %s object%s, so the retained counts are a "
                    "lower bound; raise --max-memory",
                    figure_estimate(totals.untracked, totals.sampled).text,
                    plural(totals.untracked));
    if (!totals.retained_known && totals.allocated > 0)
        add_warning(warner, "retained objects could not be counted, so only allocations are shown");
}

GPtrArray *report_warnings(const struct profile *profile)
{
    struct warner warner = {.warnings = g_ptr_array_new_with_free_func(g_free)};
    for (guint i = 0; i < profile->processes->len; i++) {
        const struct process_profile *process = profile->processes->pdata[i];
        if (profile->processes->len > 1)
            snprintf(warner.prefix, sizeof(warner.prefix), "pid %" PRId32 ": ", process->pid);
        warn_about(&warner, process);
    }
    g_ptr_array_extend_and_steal(warner.warnings, profile_mismatches(profile));
    return warner.warnings;
}
