/* A sum over processes is too low in whatever only some of them recorded. */
#include "analysis/totals.h"
#include "analysis/warnings.h"
#include "base/sentences.h"
#include "render/figures.h"

/*
 * How many processes had the tracer on, or --native for NULL. It is 0 if only idle ones did not,
 * since those had nothing to count whatever their options were.
 */
static guint count_if_partial(const struct profile *profile, const char *tracer)
{
    guint count = 0;
    bool is_partial = false;
    for (guint i = 0; i < profile->processes->len; i++) {
        const struct process_profile *process = profile->processes->pdata[i];
        bool was_on =
            tracer ? traces_have_tracer(process->traces, tracer) : process->native.interval > 0;
        count += was_on;
        is_partial |= !was_on && process->seen > 0;
    }
    return is_partial ? count : 0;
}

/* Takes `what`. */
static void add_partial(GPtrArray *sentences, const struct profile *profile, char *what,
                        bool is_plural, guint count)
{
    sentences_add(sentences,
                  "%s %s on in %u of the %u processes, so %s figures leave out the others", what,
                  is_plural ? "were" : "was", count, profile_recorded_count(profile),
                  is_plural ? "their" : "its");
    g_free(what);
}

/* Tracers that were on in equally many processes share a sentence. */
static void check_tracers(GPtrArray *sentences, const struct profile *profile)
{
    g_autoptr(GPtrArray) tracers = g_ptr_array_new();
    g_autoptr(GArray) counts = g_array_new(FALSE, FALSE, sizeof(guint));
    for (guint i = 0; i < profile->processes->len; i++) {
        const struct process_profile *process = profile->processes->pdata[i];
        for (guint j = 0; j < process->traces->tables->len; j++) {
            char *tracer = ((struct trace_table *)process->traces->tables->pdata[j])->tracer;
            if (g_ptr_array_find_with_equal_func(tracers, tracer, g_str_equal, NULL))
                continue;
            guint count = count_if_partial(profile, tracer);
            g_ptr_array_add(tracers, tracer);
            g_array_append_val(counts, count);
        }
    }
    guint *untold = (void *)counts->data;
    for (guint first = 0; first < tracers->len; first++) {
        guint count = untold[first], last = first;
        if (!count)
            continue;
        for (guint i = first; i < tracers->len; i++)
            last = untold[i] == count ? i : last;
        GString *what = g_string_new("the ");
        for (guint i = first; i <= last; i++) {
            if (untold[i] != count)
                continue;
            g_string_append(what, i == first ? "" : i == last ? " and " : ", ");
            g_string_append(what, tracers->pdata[i]);
            untold[i] = 0;
        }
        g_string_append(what, last > first ? " tracers" : " tracer");
        add_partial(sentences, profile, g_string_free(what, FALSE), last > first, count);
    }
}

static void check_children(GPtrArray *sentences, const struct profile *profile)
{
    struct totals totals = totals_of_profile(profile);
    if (totals.missed_children)
        sentences_add(sentences,
                      "memprof missed %s that ended too soon or could not be "
                      "recorded, so the counts are too low",
                      figure_children(totals.missed_children).text);
    if (totals.unobserved_children)
        sentences_add(sentences,
                      "%s ran unobserved until memprof attached, so the counts "
                      "leave out what was allocated before then",
                      figure_children(totals.unobserved_children).text);
}

static void check_all_were_measured(GPtrArray *sentences, const struct profile *profile)
{
    guint ended = 0, others = 0;
    for (guint i = 0; i < profile->processes->len; i++) {
        const struct process_profile *process = profile->processes->pdata[i];
        ended += process->left_out_of_gc && process->state == STATE_EXITED;
        others += process->left_out_of_gc && process->state != STATE_EXITED;
    }
    if (!ended && !others)
        return;
    guint all = profile_recorded_count(profile);
    guint measured = all - ended - others;
    GString *sentence = g_string_new(NULL);
    g_string_printf(sentence,
                    "retained objects and bytes are those of %u living process%s of the %u",
                    measured, measured == 1 ? "" : "es", all);
    if (ended)
        g_string_append_printf(sentence, "; %u %s exited", ended, ended == 1 ? "has" : "have");
    if (others)
        g_string_append_printf(sentence, "; %u could not be measured", others);
    g_ptr_array_add(sentences, g_string_free(sentence, FALSE));
}

GPtrArray *profile_mismatches(const struct profile *profile)
{
    GPtrArray *sentences = sentences_create();
    check_children(sentences, profile);
    check_all_were_measured(sentences, profile);
    check_tracers(sentences, profile);
    guint with_native = count_if_partial(profile, NULL);
    if (with_native)
        add_partial(sentences, profile, g_strdup("--native"), false, with_native);
    return sentences;
}
