#include "views/leaks/leaks.h"

static void emit_totals(struct emitter *emitter, const char *key, struct heap_totals totals)
{
    emit_row_begin(emitter, key);
    emit_uint(emitter, "objects", totals.objects);
    emit_uint(emitter, "bytes", totals.bytes);
    emit_map_end(emitter);
}

/* Only a heap that was not read has no objects. */
static void emit_heap(struct emitter *emitter, const char *key, struct heap_totals totals)
{
    emit_row_begin(emitter, key);
    emit_unless_zero(emitter, "objects", totals.objects);
    if (totals.objects)
        emit_uint(emitter, "bytes", totals.bytes);
    else
        emit_null(emitter, "bytes");
    emit_map_end(emitter);
}

static void emit_line(struct emitter *emitter, const char *key, const struct leak_frame *frame)
{
    emit_unless_zero(emitter, key, frame->file ? (uint64_t)MAX(frame->line, 0) : 0);
}

static void emit_pids(struct emitter *emitter, const GArray *pids)
{
    emit_list_begin(emitter, "pids");
    for (guint i = 0; i < pids->len; i++)
        emit_int(emitter, NULL, g_array_index(pids, int, i));
    emit_list_end(emitter);
}

static void emit_frames(struct emitter *emitter, const GArray *frames)
{
    emit_list_begin(emitter, "frames");
    for (guint i = 0; frames && i < frames->len; i++) {
        const struct leak_frame *frame = &g_array_index(frames, struct leak_frame, i);
        emit_row_begin(emitter, NULL);
        emit_string(emitter, "method", frame->method);
        emit_string(emitter, "file", frame->file);
        emit_line(emitter, "line", frame);
        if (frame->module)
            emit_string(emitter, "module", frame->module);
        emit_map_end(emitter);
    }
    emit_list_end(emitter);
}

static void emit_stores(struct emitter *emitter, const GArray *stores)
{
    emit_list_begin(emitter, "stores");
    for (guint i = 0; i < stores->len; i++) {
        const struct leak_store *store = &g_array_index(stores, struct leak_store, i);
        emit_map_begin(emitter, NULL);
        emit_string(emitter, "file", store->place.file);
        emit_line(emitter, "line", &store->place);
        emit_string(emitter, "source", store->place.source);
        emit_string(emitter, "app_file", store->app_place.file);
        emit_line(emitter, "app_line", &store->app_place);
        emit_string(emitter, "app_source", store->app_place.source);
        emit_string(emitter, "entry", store->entry);
        emit_string(emitter, "evidence", store->observed ? "observed" : "inferred");
        emit_frames(emitter, store->frames);
        emit_map_end(emitter);
    }
    emit_list_end(emitter);
}

static void emit_leak(struct emitter *emitter, const struct leak *leak, bool is_live)
{
    emit_map_begin(emitter, NULL);
    emit_string(emitter, "holder", leak->holder);
    emit_string(emitter, "owner", leak->owner);
    emit_string(emitter, "class", leak->class_name);
    emit_string(emitter, "address", leak->address ? figure_address(leak->address).text : NULL);
    emit_uint(emitter, "holders", leak->holders);
    emit_string(emitter, "trend", leak_trend_name(leak->trend));
    if (is_live)
        emit_int(emitter, "bytes_per_hour", leak->bytes_per_hour);
    else
        emit_null(emitter, "bytes_per_hour");
    emit_pids(emitter, leak->pids);
    emit_int(emitter, "entries_added", leak->entries_added);
    emit_uint(emitter, "objects", leak->objects);
    emit_int(emitter, "bytes", leak->bytes);
    emit_uint(emitter, "native_bytes", leak->native_bytes);
    emit_uint(emitter, "shared_objects", leak->shared_objects);
    emit_uint(emitter, "shared_bytes", leak->shared_bytes);
    emit_strings(emitter, "shared_with", leak->shared_with);
    emit_stores(emitter, leak->stores);
    SCOPED(table) sites = table_create();
    leak_add_site_rows(leak, G_MAXUINT, sites);
    table_emit(sites, "sites", emitter);
    emit_map_end(emitter);
}

static void emit_leaks(struct emitter *emitter, const char *key, const struct leaks *leaks,
                       struct row_range range)
{
    emit_list_begin(emitter, key);
    for (guint i = range.first; i < range.end; i++)
        emit_leak(emitter, leak_at(leaks, i), leaks->pid);
    emit_list_end(emitter);
}

static void emit_findings(struct emitter *emitter, const struct leaks *leaks)
{
    emit_list_begin(emitter, "findings");
    for (guint i = 0; i < leaks->findings->len; i++) {
        const struct leak_finding *finding = finding_at(leaks, i);
        emit_map_begin(emitter, NULL);
        emit_string(emitter, "kind", finding_kind_name(finding->kind));
        emit_int(emitter, "pid", finding->pid);
        emit_uint(emitter, "bytes", finding->bytes);
        emit_unless_zero(emitter, "bytes_per_hour", finding->bytes_per_hour);
        emit_string(emitter, "text", finding->text);
        emit_frames(emitter, finding->frames);
        emit_map_end(emitter);
    }
    emit_list_end(emitter);
}

static void emit_process(struct emitter *emitter, const struct leaks *leaks)
{
    emit_row_begin(emitter, "process");
    emit_int(emitter, "pid", leaks->pid);
    emit_string(emitter, "command", leaks->command);
    emit_string(emitter, "ruby", leaks->ruby_version);
    emit_map_end(emitter);
    emit_pids(emitter, leaks->pids);
    emit_decimal(emitter, "seconds", (double)leaks->duration / 1e9, 1);
    emit_bool(emitter, "window_too_short", leaks_window_too_short(leaks));
    emit_bool(emitter, "snapshots_compared", !leaks->lacks_snapshot);
    emit_decimal(emitter, "pause_ms", (double)leaks->pause / 1e6, 1);
    emit_row_begin(emitter, "rss");
    emit_uint(emitter, "before_bytes", leaks->rss_before);
    emit_uint(emitter, "after_bytes", leaks->rss_after);
    emit_uint(emitter, "outside_heap_bytes", leaks->outside_bytes);
    emit_map_end(emitter);
    emit_unless_zero(emitter, "limit_bytes", leaks->limit_bytes);
    emit_unless_zero(emitter, "seconds_to_limit", leaks->seconds_to_limit);
    if (!leaks->outside_bytes)
        return;
    g_autofree char *outside = leaks_sentence_of_outside(leaks);
    emit_string(emitter, "note", outside ? outside : finding_at(leaks, 0)->text);
}

void leaks_emit(const struct leaks_view *view, const char *key, struct emitter *emitter)
{
    const struct leaks *leaks = view->leaks;
    struct leaks_shown shown = leaks_select(view, 0);
    emit_map_begin(emitter, key);
    emit_preamble(emitter, false, view->warnings);
    emit_string(emitter, "verdict", leaks->significant ? "growing" : "steady");
    if (leaks->pid)
        emit_process(emitter, leaks);
    emit_heap(emitter, "before", leaks->before);
    emit_heap(emitter, "after", leaks->after);
    emit_totals(emitter, "in_flight", leaks->in_flight);
    emit_totals(emitter, "not_shown", shown.rest);
    emit_leaks(emitter, "growing", leaks, shown.growing);
    emit_leaks(emitter, "bounded", leaks, shown.bounded);
    emit_findings(emitter, leaks);
    if (view->all)
        emit_leaks(emitter, "slight", leaks, shown.slight);
    emit_map_end(emitter);
}

struct error *leaks_write_structured(const struct leaks_view *view, FILE *out)
{
    struct emitter *emitter = emitter_create(view->format, out);
    leaks_emit(view, NULL, emitter);
    return emitter_finish(emitter);
}
