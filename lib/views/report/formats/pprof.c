/* `report --format pprof`. */
#include "base/sentences.h"
#include "views/report/formats.h"
#include "views/report/formats/pprof_profile.h"
#include "views/report/header.h"

/* Scripts pick types by number too, so this is not Go's order, and new ones go at the end. */
static const enum report_sort types_in_order[SORT_COUNT] = {
    SORT_ALLOCATED, SORT_RETAINED,       SORT_BYTES, SORT_ALLOCATED_BYTES,
    SORT_SURVIVORS, SORT_SURVIVOR_BYTES, SORT_PEAK};

static void choose_types(const struct report *report, struct pprof_profile *profile)
{
    if (report->options.native) {
        profile->types[profile->type_count++] = SORT_ALLOCATED_BYTES;
        profile->types[profile->type_count++] = SORT_BYTES;
        profile->default_type = native_measure(report->options.sort);
        return;
    }
    for (size_t i = 0; i < SORT_COUNT; i++) {
        if (report->totals.known[types_in_order[i]])
            profile->types[profile->type_count++] = types_in_order[i];
    }
    profile->default_type = report->options.sort;
}

static GPtrArray *comments_of(const struct report *report)
{
    GPtrArray *sentences = report_warnings(report->profile);
    g_ptr_array_insert(sentences, 0, sentence_of_process(report->profile));
    g_ptr_array_insert(sentences, 1, sentence_of_recording(report->profile));
    char *caveat = report_caveat(report->profile, &report->options);
    if (caveat)
        g_ptr_array_add(sentences, caveat);
    return sentences;
}

static void fit(const struct report *report, struct pprof_profile *profile)
{
    guint count = profile->samples->len;
    for (size_t i = 0; i < profile->type_count; i++)
        pprof_samples_weigh(profile->samples, profile->types[i]);
    const char *comment = pprof_profile_fit(profile, 0);
    if (comment && report->options.notices)
        sentences_add(report->options.notices, "%s; --top %u keeps them all", comment, count);
}

struct error *pprof_write(const struct report *report, FILE *out)
{
    const struct process_profile *first = report->first;
    g_autoptr(GArray) groups = samples_of_report(report, report->options.native);
    g_autoptr(GPtrArray) comments = comments_of(report);
    struct pprof_profile profile = {
        .catalog = report->catalog,
        .samples = pprof_samples_of(groups, report->catalog),
        .time = count_sum(first->started_at, first->duration),
        .period = report->options.native ? first->native.interval : 1,
        .comments = comments,
        .progress = report->options.progress,
    };
    g_array_unref(g_steal_pointer(&groups));
    choose_types(report, &profile);
    if (!report->options.top)
        fit(report, &profile);
    struct error *error = pprof_profile_write(&profile, out);
    g_array_unref(profile.samples);
    return error;
}
