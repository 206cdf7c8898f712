/* A sum over processes is too low in whatever only some of them recorded. */
#include "analysis/totals.h"
#include "analysis/warnings.h"
#include "render/figures.h"

/* Leaves out idle processes, which had nothing to count whatever their options were. */
static GPtrArray *active_processes(const struct profile *profile)
{
    GPtrArray *active = g_ptr_array_new();
    for (guint i = 0; i < profile->processes->len; i++) {
        struct process_profile *process = profile->processes->pdata[i];
        if (process->seen > 0)
            g_ptr_array_add(active, process);
    }
    return active;
}

/* `tracer` is NULL for --native. */
static void check_all_have(GPtrArray *sentences, const GPtrArray *processes, const char *tracer)
{
    guint count = 0;
    for (guint i = 0; i < processes->len; i++) {
        const struct process_profile *process = processes->pdata[i];
        count +=
            tracer ? traces_have_tracer(process->traces, tracer) : process->native.interval > 0;
    }
    if (count == 0 || count == processes->len)
        return;
    g_autofree char *what = tracer ? g_strdup_printf("the %s tracer", tracer) : NULL;
    g_ptr_array_add(sentences,
                    g_strdup_printf("%s was on in %u of the %u processes, so its figures leave out "
                                    "the others",
                                    what ? what : "--native", count, processes->len));
}

static void check_children(GPtrArray *sentences, const struct profile *profile)
{
    struct totals totals = totals_of_profile(profile);
    if (totals.missed_children)
        g_ptr_array_add(sentences,
                        g_strdup_printf("memprof missed %s that ended too soon or could not be "
                                        "recorded, so the counts are too low",
                                        figure_children(totals.missed_children).text));
    if (totals.unobserved_children)
        g_ptr_array_add(sentences,
                        g_strdup_printf("%s ran unobserved until memprof attached, so the counts "
                                        "leave out what was allocated before then",
                                        figure_children(totals.unobserved_children).text));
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
    GPtrArray *sentences = g_ptr_array_new_with_free_func(g_free);
    check_children(sentences, profile);
    check_all_were_measured(sentences, profile);
    g_autoptr(GPtrArray) processes = active_processes(profile);
    if (processes->len < 2)
        return sentences;
    g_autoptr(GTree) checked = g_tree_new((GCompareFunc)g_strcmp0);
    for (guint i = 0; i < processes->len; i++) {
        const GPtrArray *tables = ((struct process_profile *)processes->pdata[i])->traces->tables;
        for (guint j = 0; j < tables->len; j++) {
            char *tracer = ((struct trace_table *)tables->pdata[j])->tracer;
            if (!g_tree_lookup(checked, tracer))
                check_all_have(sentences, processes, tracer);
            g_tree_insert(checked, tracer, tracer);
        }
    }
    check_all_have(sentences, processes, NULL);
    return sentences;
}
