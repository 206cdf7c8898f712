#include "views/heap_emitter.h"
#include "views/leaks/leaks.h"

static void emit_sites(struct emitter *emitter, const GArray *sites)
{
    emit_list_begin(emitter, "sites");
    for (guint i = 0; i < sites->len; i++) {
        const struct leak_site *site = &g_array_index(sites, struct leak_site, i);
        emit_row_begin(emitter, NULL);
        emit_place(emitter, site->file, site->line);
        emit_string(emitter, "class", site->class_name);
        emit_uint(emitter, "retained", site->retained);
        emit_uint(emitter, "retained_bytes", site->bytes);
        emit_map_end(emitter);
    }
    emit_list_end(emitter);
}

static void emit_leak(struct emitter *emitter, const struct leak *leak)
{
    emit_map_begin(emitter, NULL);
    emit_string(emitter, "holder", leak->holder);
    emit_string(emitter, "class", leak->class_name);
    emit_address(emitter, "address", leak->address);
    emit_uint(emitter, "holders", leak->holders);
    emit_int(emitter, "entries_added", leak->entries_added);
    emit_uint(emitter, "objects", leak->objects);
    emit_int(emitter, "bytes", leak->bytes);
    emit_uint(emitter, "shared_objects", leak->shared_objects);
    emit_uint(emitter, "shared_bytes", leak->shared_bytes);
    emit_list_begin(emitter, "shared_with");
    for (guint i = 0; i < leak->shared_with->len; i++)
        emit_string(emitter, NULL, leak->shared_with->pdata[i]);
    emit_list_end(emitter);
    emit_sites(emitter, leak->sites);
    emit_map_end(emitter);
}

static void emit_leaks(struct emitter *emitter, const char *key, const struct leaks *leaks,
                       guint first, guint end)
{
    emit_list_begin(emitter, key);
    for (guint i = first; i < end; i++)
        emit_leak(emitter, &g_array_index(leaks->rows, struct leak, i));
    emit_list_end(emitter);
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
