/*
 * speedscope's own format, with a profile for each measure. They are of its "evented" kind, which
 * opens and closes each call once, where the "sampled" kind would repeat every stack's callers.
 */
#include <inttypes.h>

#include "analysis/call_tree.h"
#include "analysis/counts.h"
#include "analysis/samples.h"
#include "base/escape.h"
#include "render/emitter.h"
#include "views/report/formats.h"
#include "views/report/header.h"

struct shared_frame {
    const struct name *title;
    const struct name *file; /* NULL if the title is used in several */
};

struct writer {
    const struct report *report;
    struct emitter *emitter;
    GArray *frames;            /* struct shared_frame */
    GHashTable *frame_numbers; /* a title to its place in `frames`, from 1 */
    guint profile_count;
    guint active_profile;
};

static guint frame_index(struct writer *writer, const struct name *title, const struct name *file)
{
    guint number = GPOINTER_TO_UINT(g_hash_table_lookup(writer->frame_numbers, title));
    if (!number) {
        g_array_append_vals(writer->frames, &(struct shared_frame){title, file}, 1);
        number = writer->frames->len;
        g_hash_table_insert(writer->frame_numbers, (void *)title, GUINT_TO_POINTER(number));
    }
    struct shared_frame *frame = &g_array_index(writer->frames, struct shared_frame, number - 1);
    if (frame->file != file)
        frame->file = NULL;
    return number - 1;
}

static void emit_event(struct writer *writer, char type, guint frame, uint64_t at)
{
    char json[80];
    snprintf(json, sizeof(json), "{\"type\":\"%c\",\"frame\":%u,\"at\":%" PRIu64 "}", type, frame,
             at);
    emit_verbatim(writer->emitter, NULL, json);
}

static void profile_begin(struct writer *writer, const char *name, const char *unit)
{
    writer->profile_count++;
    emit_row_begin(writer->emitter, NULL);
    emit_string(writer->emitter, "type", "evented");
    emit_string(writer->emitter, "name", name);
    emit_string(writer->emitter, "unit", unit);
    emit_uint(writer->emitter, "startValue", 0);
    emit_list_begin(writer->emitter, "events");
}

static void profile_end(struct writer *writer, uint64_t total)
{
    emit_list_end(writer->emitter);
    emit_uint(writer->emitter, "endValue", total);
    emit_map_end(writer->emitter);
}

static void close_calls(struct writer *writer, GArray *open, guint depth, uint64_t at)
{
    for (guint i = open->len; i-- > depth;)
        emit_event(writer, 'C', g_array_index(open, guint, i), at);
    g_array_set_size(open, depth);
}

static void emit_calls(struct writer *writer, const GArray *calls, enum report_sort measure,
                       const char *name, const char *unit)
{
    if (measure == writer->report->options.sort && !writer->active_profile)
        writer->active_profile = writer->profile_count + 1;
    profile_begin(writer, name, unit);
    g_autoptr(GArray) open = g_array_new(FALSE, FALSE, sizeof(guint));
    uint64_t at = 0;
    for (guint i = 0; i < calls->len; i++) {
        const struct call *call = &g_array_index(calls, struct call, i);
        report_progress(writer->report, i, calls->len);
        if (!call->total[measure])
            continue;
        close_calls(writer, open, call->depth, at);
        guint frame = frame_index(writer, call->title, call->file);
        g_array_append_val(open, frame);
        emit_event(writer, 'O', frame, at);
        at = count_sum(at, call->own[measure]);
    }
    close_calls(writer, open, 0, at);
    profile_end(writer, at);
}

static void emit_objects(struct writer *writer)
{
    const struct report *report = writer->report;
    g_autoptr(GArray) samples = samples_of_report(report, false);
    g_autoptr(GArray) calls = call_tree_build(samples, report->catalog);
    for (enum report_sort measure = 0; measure < SORT_COUNT; measure++) {
        const struct measure_kind *kind = &measure_kinds[measure];
        if (report->totals.known[measure])
            emit_calls(writer, calls, measure, kind->title, kind->is_bytes ? "bytes" : "none");
    }
}

static void emit_native(struct writer *writer)
{
    const struct report *report = writer->report;
    g_autoptr(GArray) samples = samples_of_report(report, true);
    g_autoptr(GArray) calls = call_tree_build(samples, report->catalog);
    emit_calls(writer, calls, SORT_ALLOCATED, "Native allocated bytes", "bytes");
    emit_calls(writer, calls, report->options.sort == SORT_BYTES ? SORT_BYTES : SORT_RETAINED,
               "Native retained bytes", "bytes");
}

/* A tracer has no stacks, so each row is a call of its own. */
static void emit_trace_table(struct writer *writer, const struct trace_table *table)
{
    static const char *const units[] = {
        [TRACE_COUNT] = "none", [TRACE_BYTES] = "bytes", [TRACE_NANOSECONDS] = "nanoseconds"};
    int index = trace_table_main_column(table);
    g_autoptr(GPtrArray) rows = trace_table_sorted(table, index);
    if (rows->len < 2 || trace_row_get(rows->pdata[0], index) <= 0)
        return;
    const struct trace_column *column = trace_column_at(table, index);
    g_autofree char *name = trace_table_title(table);
    g_autofree char *title = g_strdup_printf("%s: %s", name, column->name);
    g_autofree char *shown = text_for_terminal(title);
    profile_begin(writer, shown, units[column->unit]);
    uint64_t at = 0;
    for (guint i = 0; i < rows->len; i++) {
        const struct trace_row *row = rows->pdata[i];
        if (trace_row_get(row, index) <= 0)
            continue;
        guint frame =
            frame_index(writer, catalog_intern(writer->report->catalog, row->label), NULL);
        emit_event(writer, 'O', frame, at);
        at = count_sum(at, (uint64_t)trace_row_get(row, index));
        emit_event(writer, 'C', frame, at);
    }
    profile_end(writer, at);
}

static void emit_profiles(struct writer *writer)
{
    const struct report *report = writer->report;
    emit_list_begin(writer->emitter, "profiles");
    if (!report->options.native)
        emit_objects(writer);
    if (report->options.native || profile_has_native(report->profile))
        emit_native(writer);
    SCOPED(traces) traces = traces_of_profile(report->profile);
    for (guint i = 0; i < traces->tables->len && !report->options.native; i++)
        emit_trace_table(writer, traces->tables->pdata[i]);
    emit_list_end(writer->emitter);
    emit_uint(writer->emitter, "activeProfileIndex", MAX(writer->active_profile, 1) - 1);
}

static void emit_shared_frames(struct emitter *emitter, const GArray *frames)
{
    emit_map_begin(emitter, "shared");
    emit_list_begin(emitter, "frames");
    for (guint i = 0; i < frames->len; i++) {
        const struct shared_frame *frame = &g_array_index(frames, struct shared_frame, i);
        emit_row_begin(emitter, NULL);
        emit_string(emitter, "name", frame->title->shown);
        if (frame->file && *frame->file->shown)
            emit_string(emitter, "file", frame->file->shown);
        emit_map_end(emitter);
    }
    emit_list_end(emitter);
    emit_map_end(emitter);
}

struct error *speedscope_write(const struct report *report, FILE *out)
{
    g_autoptr(GArray) frames = g_array_new(FALSE, FALSE, sizeof(struct shared_frame));
    g_autoptr(GHashTable) numbers = g_hash_table_new(NULL, NULL);
    g_autofree char *name = sentence_of_process(report->profile);
    struct emitter *emitter = emitter_create(FORMAT_JSON, out);
    emit_map_begin(emitter, NULL);
    emit_string(emitter, "$schema", "https://www.speedscope.app/file-format-schema.json");
    emit_string(emitter, "exporter", "memprof@" MEMPROF_VERSION);
    emit_string(emitter, "name", name);
    emit_profiles(&(struct writer){
        .report = report, .emitter = emitter, .frames = frames, .frame_numbers = numbers});
    emit_shared_frames(emitter, frames);
    emit_map_end(emitter);
    return emitter_finish(emitter);
}
