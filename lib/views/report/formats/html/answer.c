/* The sentences that a report's page opens with. */
#include "analysis/growth.h"
#include "base/sentences.h"
#include "render/document.h"
#include "views/report/formats/html/parts.h"
#include "views/report/formats/text_parts.h"

/* A peak is the news if it is this large, twice what was left, and one site has a quarter of it. */
#define MIN_NOTABLE_PEAK (16U << 20)
/* An action or a job is named if it has one part in this many. */
#define ENTRY_PART 5

/* What comes before and after the amount. */
static const char *const phrases[SORT_COUNT][2] = {
    [SORT_ALLOCATED] = {"allocated", ""},
    [SORT_ALLOCATED_BYTES] = {"allocated", ""},
    [SORT_RETAINED] = {"retained", ""},
    [SORT_BYTES] = {"retained", ""},
    [SORT_SURVIVORS] = {"kept", " through garbage collections"},
    [SORT_SURVIVOR_BYTES] = {"kept", " through garbage collections"},
    [SORT_PEAK] = {"held", " at the peak"},
};

/* The first group of a ranking, with names from the catalog. It is empty if there is none. */
static struct group largest_group(const struct report *report, enum report_grouping by,
                                  enum report_sort measure)
{
    SCOPED(ranking) ranking = ranking_create(report->profile, report->catalog, by, measure);
    if (!ranking_size(ranking))
        return (struct group){0};
    struct group group = ranking_raw_group(ranking, 0);
    group.place = catalog_intern(report->catalog, group.place->bytes);
    if (group.class_name)
        group.class_name = catalog_intern(report->catalog, group.class_name->bytes);
    return group;
}

static const struct process_profile *first_oom_kill(const struct profile *profile)
{
    for (guint i = 0; i < profile->processes->len; i++) {
        const struct process_profile *process = profile->processes->pdata[i];
        if (process->ended_by == ENDED_BY_OOM_KILL)
            return process;
    }
    return NULL;
}

static enum report_sort leading_measure(const struct report *report)
{
    const struct totals *totals = &report->totals;
    if (report->options.sort_given || !totals->known[SORT_PEAK])
        return report->options.sort;
    bool is_news = first_oom_kill(report->profile) ||
                   (totals->peak_bytes >= MIN_NOTABLE_PEAK &&
                    totals->peak_bytes / 2 >= totals->retained_bytes &&
                    largest_group(report, BY_SITE, SORT_PEAK).peak_bytes >= totals->peak_bytes / 4);
    return is_news ? SORT_PEAK : report->options.sort;
}

static GString *subject_of(const struct profile *profile)
{
    guint count = profile_recorded_count(profile);
    GString *text = g_string_new("The process");
    if (count > 1)
        g_string_printf(text, "The %u processes together", count);
    return text;
}

/* Only these measures have enough stacks to judge by: large objects always have theirs taken. */
static void append_entry(GString *text, const struct report *report, enum report_sort measure,
                         bool estimated)
{
    if (!report->totals.has_stacks ||
        (measure != SORT_ALLOCATED && measure != SORT_ALLOCATED_BYTES && measure != SORT_PEAK))
        return;
    struct group entry = largest_group(report, BY_ENTRY, measure);
    uint64_t total = report->totals.counts[measure], part = MIN(entry.counts[measure], total);
    if (part > total / ENTRY_PART && entry.place->bytes[0] != '(')
        g_string_append_printf(
            text, ", with %s from %s",
            figure_measure(measure, part,
                           estimated || rows_are_estimates(&report->totals, BY_ENTRY))
                .text,
            entry.place->shown);
}

static char *end_with_site(GString *text, const struct group *site, enum report_sort measure,
                           uint64_t total, bool estimated)
{
    if (site->counts[measure]) {
        g_autofree char *name = text_of_site(site);
        g_string_append_printf(text, "; the largest site is %s, with %s (%s)", name,
                               figure_measure(measure, site->counts[measure], estimated).text,
                               figure_share(site->counts[measure], total).text);
    }
    g_string_append_c(text, '.');
    return g_string_free(text, FALSE);
}

static bool is_estimated(const struct report *report, enum report_sort measure)
{
    bool estimated = report->totals.sampled;
    for (guint i = 0; measure == SORT_PEAK && i < report->profile->processes->len; i++)
        estimated |= ((const struct process_profile *)report->profile->processes->pdata[i])
                         ->peak.is_estimate;
    return estimated;
}

static char *sentence_of_objects(const struct report *report)
{
    const struct totals *totals = &report->totals;
    if (totals->allocated == 0)
        return g_strdup_printf("No objects to show: %s.", report_why_empty(report));
    enum report_sort measure = leading_measure(report);
    uint64_t total = totals->counts[measure];
    bool estimated = is_estimated(report, measure);
    GString *text = subject_of(report->profile);
    g_string_append_printf(text, " %s %s", phrases[measure][0],
                           figure_measure(measure, total, estimated).text);
    if (!measure_kinds[measure].is_bytes)
        g_string_append_printf(text, " object%s", plural(total));
    bool adds_peaks = measure == SORT_PEAK && profile_recorded_count(report->profile) > 1;
    g_string_append(text, adds_peaks ? " at their separate peaks" : phrases[measure][1]);
    if ((measure == SORT_RETAINED || measure == SORT_BYTES) && !totals->after_gc)
        g_string_append(text, ", garbage included");
    append_entry(text, report, measure, estimated);
    struct group site = largest_group(report, BY_SITE, measure);
    return end_with_site(text, &site, measure, total, estimated);
}

static char *sentence_of_native(const struct report *report)
{
    enum report_sort measure = html_native_measure(&report->options);
    g_autoptr(GArray) sites = groups_collect_native(report->profile, report->catalog, BY_SITE);
    if (!sites->len)
        return g_strdup("No call to malloc or mmap was sampled. Record for longer.");
    groups_sort(sites, measure);
    uint64_t total = 0;
    for (guint i = 0; i < sites->len; i++)
        total = count_sum(total, g_array_index(sites, struct group, i).counts[measure]);
    GString *text = subject_of(report->profile);
    g_string_append_printf(text, " %s %s from malloc and mmap", phrases[measure][0],
                           figure_size(total, true).text);
    return end_with_site(text, &g_array_index(sites, struct group, 0), measure, total, true);
}

/* NULL if no site keeps rising. */
static char *sentence_of_growth(const struct report *report)
{
    enum report_sort measure = growth_measure(report->timeline_known);
    g_autoptr(GArray) moments = timeline_whole_moments(report->timeline, report->profile);
    /* Counts that include garbage rise between any two collections. */
    if (!moments->len || measure == SORT_RETAINED)
        return NULL;
    const struct moment *last = &g_array_index(moments, struct moment, moments->len - 1);
    g_autoptr(GArray) sites = growing_sites(moments, measure, MAX_CHARTED_SITES);
    for (guint i = 0; i < sites->len; i++) {
        const struct group *site = &g_array_index(sites, struct group, i);
        const struct moment *since = site_rising_since(report->profile, moments, site, measure);
        uint64_t before;
        if (!since || !moment_site_figure(since, site, measure, &before))
            continue;
        g_autofree char *name = text_of_site(site);
        return g_strdup_printf(
            "%s was still growing at the end: its %s rose from %s to %s in the last %s.", name,
            measure_kinds[measure].noun,
            figure_measure(measure, before, report->totals.sampled).text,
            figure_measure(measure, site->counts[measure], report->totals.sampled).text,
            figure_duration(last->at - since->at).text);
    }
    return NULL;
}

void html_write_answer(const struct report *report, struct page *page)
{
    g_autoptr(GPtrArray) sentences = sentences_create();
    const struct process_profile *killed = first_oom_kill(report->profile);
    if (killed)
        sentences_add(sentences, "The kernel killed process %d for lack of memory.", killed->pid);
    g_ptr_array_add(sentences,
                    (report->options.native ? sentence_of_native : sentence_of_objects)(report));
    char *growth = report->options.native ? NULL : sentence_of_growth(report);
    if (growth)
        g_ptr_array_add(sentences, growth);
    emit_strings(page->data, "answer", sentences);
}
