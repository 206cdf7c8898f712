/* A sum over processes is too low in whatever only some of them recorded. */
#include "report/report.h"

/* One that never ran had nothing to count, whatever its options were. */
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

GPtrArray *profile_mismatches(const struct profile *profile)
{
    GPtrArray *sentences = g_ptr_array_new_with_free_func(g_free);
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
