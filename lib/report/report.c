#include "report/report.h"

#include "report/formats.h"

#define DEFAULT_TEXT_ROWS 30

struct error *report_check(const struct profile *profile, const struct report_options *options)
{
    if (options->format == FORMAT_STATS && options->by != BY_SITE && options->by != BY_APP)
        return error_of_kind(ERROR_USAGE, "--format stats lists sites, so it takes only --by site "
                                          "or --by app");
    if (profile->processes->len == 0)
        return error_create("the profile holds no process");
    for (guint i = 0; i < profile->processes->len; i++)
        TRY(error_wrap(process_profile_check(profile->processes->pdata[i]),
                       "the profile is damaged"));

    struct totals totals = totals_of_profile(profile);
    if (grouping_needs_stacks(options->by) && !totals.has_stacks)
        return error_create("--by %s needs stacks, and this recording has none; use --by site, or "
                            "record again with --stacks N or --stacks all",
                            options->by == BY_APP ? "app" : "stack");
    if (options->format == FORMAT_STATS && !totals.retained_known)
        return error_create("--format stats lists retained objects, and this recording has no "
                            "count of them; use --format text to see what was allocated");
    if (options->sort == SORT_RETAINED && !totals.retained_known)
        return error_create("this recording has no count of retained objects to sort by; use "
                            "--sort allocated");
    if (options->sort == SORT_BYTES && !totals.bytes_known)
        return error_create("this recording has no sizes to sort by, since those are measured in "
                            "the running process; use --sort retained, or report on a process "
                            "that is still attached");
    return NULL;
}

static struct error *write_format(const struct report *report, FILE *out)
{
    switch (report->options.format) {
    case FORMAT_TEXT:
        text_write(report, out);
        break;
    case FORMAT_STATS:
        stats_write(report, out);
        break;
    case FORMAT_YAML:
    case FORMAT_JSON:
        return structured_write(report, out);
    }
    return NULL;
}

static guint rows_to_show(const struct report_options *options, guint available)
{
    size_t usual = options->format == FORMAT_TEXT ? DEFAULT_TEXT_ROWS : available;
    return (guint)MIN(options->top ? options->top : usual, available);
}

struct error *report_write(const struct profile *profile, const struct report_options *options,
                           FILE *out)
{
    TRY(report_check(profile, options));

    struct catalog *catalog = catalog_create(profile);
    struct report report = {
        .profile = profile,
        .first = profile->processes->pdata[0],
        .options = *options,
        .totals = totals_of_profile(profile),
        .groups = groups_collect(profile, catalog, options->by),
        .timeline = timeline_collect(profile, catalog),
    };
    groups_sort(report.groups, options->format == FORMAT_STATS ? SORT_RETAINED : options->sort);
    report.shown = rows_to_show(options, report.groups->len);
    report.groups_estimated = report.totals.sampled ||
                              (grouping_needs_stacks(options->by) && report.totals.stacks_sampled);

    struct error *error = write_format(&report, out);
    g_array_unref(report.timeline);
    g_array_unref(report.groups);
    catalog_destroy(catalog);
    return error;
}
