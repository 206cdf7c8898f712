#include "cli/limits.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/counts.h"
#include "analysis/totals.h"
#include "cli/messages.h"
#include "cli/options.h"
#include "views/report/formats/text_parts.h"

/* The peaks of two runs of one short script differ by up to half of this. */
#define MIN_PEAK_RISE (4U << 20)

static const char *const budget_names[SORT_COUNT] = {
    [SORT_ALLOCATED] = "allocated",
    [SORT_ALLOCATED_BYTES] = "bytes",
    [SORT_PEAK] = "peak",
    [SORT_RETAINED] = "retained",
    [SORT_BYTES] = "retained-bytes",
    [SORT_SURVIVORS] = "survivors",
    [SORT_SURVIVOR_BYTES] = "survivor-bytes",
};

static struct error *parse_limit(const char *item, struct limits *limits)
{
    g_auto(GStrv) parts = g_strsplit(item, "=", 2);
    const char *name = g_strcmp0(parts[0], "allocated-bytes") ? parts[0] : "bytes";
    enum report_sort measure = 0;
    while (measure < SORT_COUNT && g_strcmp0(name, budget_names[measure]) != 0)
        measure++;
    if (measure == SORT_COUNT || !parts[1])
        return error_of_kind(
            ERROR_USAGE,
            "--budget takes limits such as allocated=1000000,bytes=200M,peak=500M, "
            "not '%s'; the other names are retained, retained-bytes, survivors and "
            "survivor-bytes",
            item);
    if (limits->is_set[measure])
        return error_of_kind(ERROR_USAGE, "--budget has two limits for %s", name);
    limits->is_set[measure] = true;
    bool is_bytes = measure_kinds[measure].is_bytes;
    uint64_t *limit = &limits->budget[measure];
    if (g_ascii_string_to_unsigned(parts[1], 10, 0, UINT64_MAX, limit, NULL) ||
        (is_bytes && parse_size(parts[1], limit)))
        return NULL;
    return error_of_kind(ERROR_USAGE, "--budget %s takes %s, not '%s'", parts[0],
                         is_bytes ? "a size such as 200M" : "a whole number of objects", parts[1]);
}

struct error *limits_parse_budget(const struct invocation *invocation, struct limits *limits)
{
    *limits = (struct limits){.option = "budget"};
    const char *text = option_text(invocation, limits->option);
    g_auto(GStrv) items = g_strsplit(text ? text : "", ",", -1);
    for (char **item = items; *item; item++)
        TRY(parse_limit(*item, limits));
    return NULL;
}

struct error *limits_parse_rise(const struct invocation *invocation, struct limits *limits)
{
    *limits = (struct limits){.option = "fail-above"};
    const char *text = option_text(invocation, limits->option);
    if (!text)
        return NULL;
    char *end;
    limits->max_rise = g_ascii_strtod(text, &end);
    if (end == text || end != text + strspn(text, "0123456789.") || !isfinite(limits->max_rise) ||
        (*end && !g_str_equal(end, "%")))
        return error_of_kind(ERROR_USAGE, "--fail-above takes a percentage such as 5%%, not '%s'",
                             text);
    limits->is_set[SORT_ALLOCATED] = limits->is_set[SORT_ALLOCATED_BYTES] =
        limits->is_set[SORT_PEAK] = true;
    return NULL;
}

struct error *limits_check_figures(const struct limits *limits, const struct profile *profile)
{
    struct totals totals = totals_of_profile(profile);
    for (enum report_sort measure = 0; measure < SORT_COUNT; measure++) {
        if (limits->is_set[measure] && !totals.known[measure])
            return error_create(
                "--%s needs the %s, which this recording lacks: an older memprof made it, "
                "or they could not be counted in that process",
                limits->option, measure_kinds[measure].noun);
    }
    return NULL;
}

/* Under --sample the number of objects is still known exactly, and chance should not fail a build.
 */
static struct totals figures_of(const struct profile *profile)
{
    struct totals totals = totals_of_profile(profile);
    totals.allocated = totals.counted;
    return totals;
}

int limits_judge_budget(const struct limits *limits, const struct profile *profile)
{
    struct totals totals = figures_of(profile);
    int status = EXIT_SUCCESS;
    for (enum report_sort measure = 0; measure < SORT_COUNT; measure++) {
        uint64_t figure = totals.counts[measure], limit = limits->budget[measure];
        if (!limits->is_set[measure] || figure <= limit)
            continue;
        say("memprof: over budget in %s: %s, which is %s more than the limit of %s",
            measure_kinds[measure].noun, figure_measure(measure, figure, false).text,
            figure_measure(measure, figure - limit, false).text,
            figure_measure(measure, limit, false).text);
        status = EXIT_LIMIT_PASSED;
    }
    return status;
}

static uint64_t highest_rss(const struct profile *profile)
{
    uint64_t bytes = 0;
    for (guint i = 0; i < profile->processes->len; i++)
        bytes = count_sum(bytes, process_highest_rss(profile->processes->pdata[i]).rss_bytes);
    return bytes;
}

/*
 * A peak includes garbage, and the keeper may or may not count while free slots are full of it. A
 * real rise also raises the RSS, unless it is too large to have been missed.
 */
static bool peak_rose_by_chance(const struct profile *before, const struct profile *after,
                                uint64_t gain)
{
    uint64_t rss = highest_rss(before);
    return gain < MIN_PEAK_RISE ||
           (gain < rss / PEAK_PART_IN_FREE_SLOTS && rise(rss, highest_rss(after)) < gain / 2);
}

int limits_judge_rise(const struct limits *limits, const struct profile *before,
                      const struct profile *after)
{
    struct totals earlier = figures_of(before), later = figures_of(after);
    int status = EXIT_SUCCESS;
    for (enum report_sort measure = 0; measure < SORT_COUNT; measure++) {
        uint64_t from = earlier.counts[measure], to = later.counts[measure];
        if (!limits->is_set[measure] || to <= from ||
            (double)(to - from) * 100 <= (double)from * limits->max_rise)
            continue;
        bool is_chance = measure == SORT_PEAK && peak_rose_by_chance(before, after, to - from);
        g_autofree char *verdict =
            is_chance ? g_strdup("which the GC's timing can explain, so it does not count")
                      : g_strdup_printf("which is more than %g%%", limits->max_rise);
        say("memprof: %s rose from %s to %s, %s", measure_kinds[measure].noun,
            figure_measure(measure, from, false).text, figure_measure(measure, to, false).text,
            verdict);
        if (!is_chance)
            status = EXIT_LIMIT_PASSED;
    }
    return status;
}
