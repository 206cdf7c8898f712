#include "views/why/why.h"

#include <inttypes.h>

#include "base/escape.h"
#include "render/figures.h"
#include "render/grid.h"
#include "views/heap_emitter.h"

#define USUAL_TOP 20

static void write_summary(const struct retainers *retainers, const struct terminal *terminal)
{
    g_autofree char *class_name = text_for_terminal(retainers->class_name);
    if (retainers->address)
        terminal_line(terminal, "Object   ", STYLE_PLAIN, "%s 0x%" PRIx64 ", %s", class_name,
                      retainers->address, figure_bytes(retainers->own.bytes).text);
    else
        terminal_line(terminal, "Class    ", STYLE_PLAIN, "%s: %s live instance%s, %s", class_name,
                      figure_count(retainers->own.objects).text, plural(retainers->own.objects),
                      figure_bytes(retainers->own.bytes).text);
    g_autofree char *file = retainers->file ? text_for_terminal(retainers->file) : NULL;
    if (file)
        terminal_line(terminal, "Made at  ", STYLE_PLAIN, "%s:%" PRId32, file, retainers->line);
    if (retainers->own.objects)
        terminal_line(terminal, "Retains  ", STYLE_PLAIN, "%s in %s object%s that would go with %s",
                      figure_bytes(retainers->retained.bytes).text,
                      figure_count(retainers->retained.objects).text,
                      plural(retainers->retained.objects), retainers->address ? "it" : "them");
}

static void write_text(const struct retainers *retainers, guint shown, FILE *out)
{
    struct terminal terminal = terminal_of(out);
    write_summary(retainers, &terminal);
    if (!shown)
        return;
    static const char *const of_class[] = {"INSTANCES", "RETAINED", "EXAMPLE", "SHORTEST PATH",
                                           NULL};
    static const char *const of_object[] = {"REFERENCES", "FROM", "PATH", NULL};
    SCOPED(grid) grid = grid_create_headed(retainers->address ? of_object : of_class);
    for (guint i = 0; i < shown; i++) {
        const struct retainer *row = &g_array_index(retainers->paths, struct retainer, i);
        struct figure address = figure_address(row->address);
        grid_add(grid, figure_count(row->count).text);
        if (!retainers->address)
            grid_add(grid, figure_bytes(row->retained.bytes).text);
        grid_add_styled(grid, STYLE_DIM, row->address ? address.text : "a root");
        grid_add_name(grid, STYLE_NAME, row->path);
    }
    fputc('\n', out);
    grid_write(grid, out);
    guint left_out = retainers->paths->len - shown;
    if (!left_out)
        return;
    fputc('\n', out);
    terminal_line(&terminal, NULL, STYLE_DIM, "%s more path%s left out; --top %u shows all.",
                  figure_count(left_out).text, plural(left_out), retainers->paths->len);
}

static void emit_retained(struct emitter *emitter, struct heap_totals retained)
{
    emit_uint(emitter, "retained_objects", retained.objects);
    emit_uint(emitter, "retained_bytes", retained.bytes);
}

static void emit_retainers(struct emitter *emitter, const struct retainers *retainers, guint shown)
{
    emit_string(emitter, "class", retainers->class_name);
    if (retainers->address) {
        emit_address(emitter, "address", retainers->address);
        emit_place(emitter, retainers->file, retainers->line);
    }
    emit_uint(emitter, "objects", retainers->own.objects);
    emit_uint(emitter, "bytes", retainers->own.bytes);
    emit_retained(emitter, retainers->retained);
    emit_list_begin(emitter, "paths");
    for (guint i = 0; i < shown; i++) {
        const struct retainer *row = &g_array_index(retainers->paths, struct retainer, i);
        emit_row_begin(emitter, NULL);
        emit_string(emitter, "path", row->path);
        emit_uint(emitter, retainers->address ? "references" : "objects", row->count);
        emit_address(emitter, retainers->address ? "from" : "example", row->address);
        if (!retainers->address)
            emit_retained(emitter, row->retained);
        emit_map_end(emitter);
    }
    emit_list_end(emitter);
}

struct error *why_write(const struct retainers *retainers, const struct report_options *options,
                        const GPtrArray *warnings, FILE *out)
{
    size_t usual_top = options->format == FORMAT_TEXT ? USUAL_TOP : SIZE_MAX;
    guint shown = (guint)MIN(retainers->paths->len, options->top ? options->top : usual_top);
    if (options->format == FORMAT_TEXT) {
        write_text(retainers, shown, out);
        return NULL;
    }
    struct emitter *emitter = emitter_create(options->format, out);
    emit_map_begin(emitter, NULL);
    emit_preamble(emitter, false, warnings);
    emit_retainers(emitter, retainers, shown);
    emit_map_end(emitter);
    return emitter_finish(emitter);
}
