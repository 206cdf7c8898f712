#include "views/leaks/leaks.h"

static void emit_totals(struct emitter *emitter, const char *key, struct heap_totals totals)
{
    emit_row_begin(emitter, key);
    emit_uint(emitter, "objects", totals.objects);
    emit_uint(emitter, "bytes", totals.bytes);
    emit_map_end(emitter);
}

static void emit_leaks(struct emitter *emitter, const char *key, const struct leaks *leaks,
                       guint first, guint end)
{
    SCOPED(table) holders = table_create();
    for (guint i = first; i < end; i++) {
        const struct leak *leak = &g_array_index(leaks->rows, struct leak, i);
        struct table *sites = table_create();
        leak_add_site_rows(leak, G_MAXUINT, sites);
        leak_add_row(leak, holders);
        table_put_table(holders, "sites", sites);
    }
    table_emit(holders, key, emitter);
}

static void emit_process(struct emitter *emitter, const struct leaks *leaks)
{
    emit_row_begin(emitter, "process");
    emit_int(emitter, "pid", leaks->pid);
    emit_string(emitter, "command", leaks->command);
    emit_string(emitter, "ruby", leaks->ruby_version);
    emit_map_end(emitter);
    emit_decimal(emitter, "seconds", (double)leaks->duration / 1e9, 1);
    emit_decimal(emitter, "pause_ms", (double)leaks->pause / 1e6, 1);
    emit_row_begin(emitter, "rss");
    emit_uint(emitter, "before_bytes", leaks->rss_before);
    emit_uint(emitter, "after_bytes", leaks->rss_after);
    emit_uint(emitter, "outside_heap_bytes", leaks->outside_bytes);
    emit_map_end(emitter);
    g_autofree char *outside = leaks_sentence_of_outside(leaks);
    if (outside)
        emit_string(emitter, "note", outside);
}

struct error *leaks_write_structured(const struct leaks_view *view, FILE *out)
{
    const struct leaks *leaks = view->leaks;
    struct emitter *emitter = emitter_create(view->format, out);
    emit_map_begin(emitter, NULL);
    emit_preamble(emitter, false, view->warnings);
    emit_string(emitter, "verdict", leaks->significant ? "growing" : "steady");
    if (leaks->pid)
        emit_process(emitter, leaks);
    emit_totals(emitter, "before", leaks->before);
    emit_totals(emitter, "after", leaks->after);
    emit_totals(emitter, "in_flight", leaks->in_flight);
    guint shown = leaks_shown(view, 0);
    emit_totals(emitter, "not_shown", leaks_rest(leaks, shown));
    emit_leaks(emitter, "growing", leaks, 0, MIN(shown, leaks->significant));
    if (view->all)
        emit_leaks(emitter, "slight", leaks, leaks->significant, shown);
    emit_map_end(emitter);
    return emitter_finish(emitter);
}
