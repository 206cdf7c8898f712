#include "views/report/report.h"

#include <string.h>

#include "analysis/samples.h"
#include "base/log.h"
#include "views/report/formats/text_parts.h"

/* Fewer bytes than this are not worth a warning that the stacks miss them. */
#define MIN_BYTES_TO_COVER (256U << 10)
#define HUGE_OUTPUT_SIZE (100U << 20)
#define STACKS_MEASURED 1000
/* The keys, the line and the indentation that go with a frame's names. */
#define FRAME_MARKUP_SIZE 45

struct error *report_options_check(const struct report_options *options)
{
    const struct format *format = &report_formats[options->format];
    if (options->native && format->retained_sites_only)
        return error_of_kind(ERROR_USAGE,
                             "--native shows bytes, so it does not go with --format stats");
    if (options->native && options->sort > SORT_ALLOCATED_BYTES)
        return error_of_kind(
            ERROR_USAGE,
            "--native has only allocated and retained bytes, so it does not take --sort %s",
            sort_names[options->sort]);
    if (format->retained_sites_only && options->by != BY_SITE && options->by != BY_APP)
        return error_of_kind(ERROR_USAGE, "--format stats lists sites, so it takes only --by site "
                                          "or --by app");
    if (format->whole_stacks && options->by != BY_SITE && options->by != BY_STACK)
        return error_of_kind(ERROR_USAGE,
                             "--format %s holds whole stacks, for its viewer to "
                             "group; leave out --by %s",
                             format->name, grouping_names[options->by]);
    return NULL;
}

struct error *report_check(const struct profile *profile, const struct report_options *options)
{
    TRY(report_options_check(options));
    if (profile->processes->len == 0)
        return error_create("the profile holds no process");
    TRY(error_wrap(profile_check(profile), "the profile is damaged"));

    if (options->native && !profile_has_native(profile))
        return error_create("this recording has no native stacks; record again with `memprof "
                            "attach PID --native`");
    if (options->native)
        return NULL;

    struct totals totals = totals_of_profile(profile);
    if (grouping_needs_stacks(options->by) && !totals.has_stacks)
        return error_create("--by %s needs stacks, and this recording has none; use --by site, or "
                            "record again with --stacks N or --stacks all",
                            grouping_names[options->by]);
    if (report_formats[options->format].retained_sites_only && !totals.retained_known)
        return error_create("--format stats lists retained objects, and this recording has no "
                            "count of them; use --format text to see what was allocated");
    if (options->sort == SORT_RETAINED && !totals.retained_known)
        return error_create("this recording has no count of retained objects to sort by; use "
                            "--sort allocated");
    if (!totals.known[options->sort])
        return error_create("this recording has no %s to sort by; use --sort %s",
                            measure_kinds[options->sort].noun,
                            totals.retained_known ? "retained" : "allocated");
    return NULL;
}

static enum report_sort sort_of(const struct report_options *options)
{
    return report_formats[options->format].retained_sites_only ? SORT_RETAINED : options->sort;
}

enum report_sort report_order(const struct report_options *options, const bool *known)
{
    bool is_open = !options->sort_given && options->sort == SORT_ALLOCATED && !options->native;
    return is_open && report_formats[options->format].for_people && known[SORT_ALLOCATED_BYTES]
               ? SORT_ALLOCATED_BYTES
               : options->sort;
}

guint rows_to_show(const struct report_options *options, guint available)
{
    size_t limit = options->top ? options->top : report_formats[options->format].default_rows;
    return limit ? (guint)MIN(limit, available) : available;
}

GArray *samples_of_report(const struct report *report, bool native)
{
    GArray *samples = native ? groups_collect_native(report->profile, report->catalog, BY_STACK)
                             : samples_collect(report->profile, report->catalog);
    if (report->options.top && report->options.top < samples->len) {
        groups_sort(samples, report->options.sort);
        g_array_set_size(samples, (guint)report->options.top);
    }
    return samples;
}

struct error *report_create(const struct profile *profile, const struct report_options *options,
                            struct report **result)
{
    TRY(report_check(profile, options));

    const struct format *format = &report_formats[options->format];
    struct catalog *catalog = catalog_create(profile);
    struct report report = {
        .profile = profile,
        .first = profile->processes->pdata[0],
        .catalog = catalog,
        .options = *options,
        .totals = totals_of_profile(profile),
        .timeline = timeline_collect(profile, catalog),
    };
    report.options.sort = report_order(options, report.totals.known);
    memcpy(report.timeline_known, report.totals.known, sizeof(report.timeline_known));
    /* --gc gives the rows sizes even where the checkpoints took none. */
    report.timeline_known[SORT_BYTES] &= report.first->has_retained_bytes;
    report.timeline_known[SORT_SURVIVOR_BYTES] &= report.first->has_retained_bytes;
    if (!options->native && format->ranks_groups) {
        report.groups = ranking_create(profile, catalog, options->by, sort_of(&report.options));
        report.shown = rows_to_show(options, ranking_size(report.groups));
        log_debug("writing %u of %u rows by %s as %s", report.shown, ranking_size(report.groups),
                  grouping_names[options->by], format->name);
    }
    report.groups_estimated = rows_are_estimates(&report.totals, options->by);

    *result = g_memdup2(&report, sizeof(report));
    return NULL;
}

void report_destroy(struct report *report)
{
    g_array_unref(report->timeline);
    g_clear_pointer(&report->groups, ranking_destroy);
    catalog_destroy(report->catalog);
    g_free(report);
}

/* YAML and JSON spell out every frame of every stack. This estimates that from a few of them. */
static uint64_t size_of_stacks(const struct report *report)
{
    guint measured = MIN(report->shown, STACKS_MEASURED);
    uint64_t size = 0;
    for (uint64_t i = 0; i < measured; i++) {
        struct group group =
            ranking_raw_group(report->groups, (guint)(i * report->shown / measured));
        for (const struct stack *stack = group.stack; stack; stack = stack->caller)
            size += strlen(stack->frame->method->bytes) + strlen(stack->frame->file->bytes) +
                    FRAME_MARKUP_SIZE;
    }
    return measured ? size / measured * report->shown : 0;
}

static void warn_if_huge(const struct report *report)
{
    const struct report_options *options = &report->options;
    if (!options->warn || options->by != BY_STACK ||
        report_formats[options->format].write != structured_write)
        return;
    uint64_t size = size_of_stacks(report);
    if (size < HUGE_OUTPUT_SIZE)
        return;
    g_autofree char *warning =
        g_strdup_printf("this report will take about %s, since it spells out every frame of %s "
                        "stacks; --format pprof or "
                        "speedscope holds them in far less, and --top N keeps only the heaviest",
                        figure_bytes(size).text, figure_count(report->shown).text);
    options->warn(warning);
}

struct error *report_write(const struct profile *profile, const struct report_options *options,
                           FILE *out)
{
    SCOPED(report) report = NULL;
    TRY(report_create(profile, options, &report));
    warn_if_huge(report);
    return report_formats[options->format].write(report, out);
}

/* Why the output is empty, or NULL. For formats that cannot say so themselves. */
static const char *why_empty(const struct profile *profile, const struct report_options *options,
                             const struct totals *totals)
{
    if (options->native) {
        SCOPED(catalog) catalog = catalog_create(profile);
        g_autoptr(GArray) groups = groups_collect_native(profile, catalog, BY_STACK);
        return groups->len ? NULL : "no call to malloc or mmap was sampled. Record for longer";
    }
    if (totals->allocated == 0)
        return report_why_empty(
            &(struct report){.first = profile->processes->pdata[0], .totals = *totals});
    enum report_sort measure = sort_of(options);
    if (!report_formats[options->format].one_measure || totals->counts[measure] > 0)
        return NULL;
    return totals->retained ? "no object counts under this --sort"
                            : "every recorded object has been freed";
}

char *report_stack_coverage(const struct profile *profile, const struct report_options *options)
{
    if (!grouping_needs_stacks(options->by) || options->native)
        return NULL;
    struct totals totals = totals_of_profile(profile);
    struct group covered = {0};
    for (guint i = 0; i < profile->processes->len; i++) {
        const struct process_profile *process = profile->processes->pdata[i];
        for (guint j = 0; j < process->rows->len; j++) {
            const struct profile_row *row = &g_array_index(process->rows, struct profile_row, j);
            counts_add_row(covered.counts, process, row, row_stack_weight(process, row));
        }
    }
    g_autoptr(GString) parts = g_string_new(NULL);
    for (enum report_sort measure = 0; measure < SORT_COUNT; measure++) {
        uint64_t total = totals.counts[measure];
        bool matters = measure == options->sort ||
                       (measure_kinds[measure].is_bytes && total >= MIN_BYTES_TO_COVER);
        if (matters && totals.known[measure] && covered.counts[measure] < total - total / 2)
            g_string_append_printf(parts, "%s%s of the %s", parts->len ? ", " : "",
                                   figure_share(covered.counts[measure], total).text,
                                   measure_kinds[measure].noun);
    }
    if (!parts->len)
        return NULL;
    return g_strdup_printf(
        "the sampled stacks stand for only %s, so these rows are too low; --by site "
        "has everything, as does a recording with --stacks all",
        parts->str);
}

char *report_caveat(const struct profile *profile, const struct report_options *options)
{
    struct totals totals = totals_of_profile(profile);
    const struct format *format = &report_formats[options->format];
    if (format->has_notes)
        return NULL;
    const char *why = why_empty(profile, options, &totals);
    if (why)
        return g_strdup_printf("nothing to show: %s", why);
    if (options->top && format->whole_stacks)
        return g_strdup_printf(
            "--top keeps only the heaviest stacks, so the totals may be too low%s",
            options->native || totals.stacks_sampled ? "; the figures are estimates, from samples"
                                                     : "");
    if (options->native || totals.sampled || (options->by == BY_APP && totals.stacks_sampled))
        return g_strdup("these figures are estimates, scaled up from samples");
    if (!format->whole_stacks)
        return NULL;
    if (!totals.has_stacks)
        return g_strdup("sites without stacks stand alone; record with --stacks N to see callers");
    if (totals.stacks_sampled)
        return g_strdup("each site's count is exact, and its split among callers is estimated "
                        "from sampled stacks; --stacks all makes that exact too");
    return NULL;
}
