#include "views/why/why.h"

#include <inttypes.h>

#include "base/escape.h"
#include "render/figures.h"
#include "render/grid.h"
#include "views/heap_emitter.h"

#define USUAL_TOP 20

static void write_summary(const struct why *why, const struct terminal *terminal)
{
    g_autofree char *class_name = text_for_terminal(why->class_name);
    if (why->address)
        terminal_line(terminal, "Object   ", STYLE_PLAIN, "%s 0x%" PRIx64 ", %s", class_name,
                      why->address, figure_bytes(why->own.bytes).text);
    else
        terminal_line(terminal, "Class    ", STYLE_PLAIN, "%s: %s live instance%s, %s", class_name,
                      figure_count(why->own.objects).text, plural(why->own.objects),
                      figure_bytes(why->own.bytes).text);
    g_autofree char *file = why->file ? text_for_terminal(why->file) : NULL;
    if (file)
        terminal_line(terminal, "Made at  ", STYLE_PLAIN, "%s:%" PRId32, file, why->line);
    if (why->own.objects)
        terminal_line(terminal, "Retains  ", STYLE_PLAIN, "%s in %s object%s that would go with %s",
                      figure_bytes(why->retained.bytes).text,
                      figure_count(why->retained.objects).text, plural(why->retained.objects),
                      why->address ? "it" : "them");
}

static void write_text(const struct why *why, guint shown, FILE *out)
{
    struct terminal terminal = terminal_of(out);
    write_summary(why, &terminal);
    if (!shown)
        return;
    static const char *const of_class[] = {"INSTANCES", "RETAINED", "EXAMPLE", "SHORTEST PATH",
                                           NULL};
    static const char *const of_object[] = {"REFERENCES", "FROM", "PATH", NULL};
    SCOPED(grid) grid = grid_create_headed(why->address ? of_object : of_class);
    for (guint i = 0; i < shown; i++) {
        const struct holder_path *row = &g_array_index(why->paths, struct holder_path, i);
        struct figure address = figure_address(row->address);
        grid_add(grid, figure_count(row->count).text);
        if (!why->address)
            grid_add(grid, figure_bytes(row->retained.bytes).text);
        grid_add_styled(grid, STYLE_DIM, row->address ? address.text : "a root");
        grid_add_name(grid, STYLE_NAME, row->path);
    }
    fputc('\n', out);
    grid_write(grid, out);
    guint left_out = why->paths->len - shown;
    if (!left_out)
        return;
    fputc('\n', out);
    terminal_line(&terminal, NULL, STYLE_DIM, "%s more path%s left out; --top %u shows all.",
                  figure_count(left_out).text, plural(left_out), why->paths->len);
}

static void emit_retained(struct emitter *emitter, struct heap_totals retained)
{
    emit_uint(emitter, "retained_objects", retained.objects);
    emit_uint(emitter, "retained_bytes", retained.bytes);
}

static void emit_why(struct emitter *emitter, const struct why *why, guint shown)
{
    emit_string(emitter, "class", why->class_name);
    if (why->address) {
        emit_address(emitter, "address", why->address);
        emit_place(emitter, why->file, why->line);
    }
    emit_uint(emitter, "objects", why->own.objects);
    emit_uint(emitter, "bytes", why->own.bytes);
    emit_retained(emitter, why->retained);
    emit_list_begin(emitter, "paths");
    for (guint i = 0; i < shown; i++) {
        const struct holder_path *row = &g_array_index(why->paths, struct holder_path, i);
        emit_row_begin(emitter, NULL);
        emit_string(emitter, "path", row->path);
        emit_uint(emitter, why->address ? "references" : "objects", row->count);
        emit_address(emitter, why->address ? "from" : "example", row->address);
        if (!why->address)
            emit_retained(emitter, row->retained);
        emit_map_end(emitter);
    }
    emit_list_end(emitter);
}

struct error *why_write(const struct why *why, const struct report_options *options,
                        const GPtrArray *warnings, FILE *out)
{
    size_t usual_top = options->format == FORMAT_TEXT ? USUAL_TOP : SIZE_MAX;
    guint shown = (guint)MIN(why->paths->len, options->top ? options->top : usual_top);
    if (options->format == FORMAT_TEXT) {
        write_text(why, shown, out);
        return NULL;
    }
    struct emitter *emitter = emitter_create(options->format, out);
    emit_map_begin(emitter, NULL);
    emit_preamble(emitter, false, warnings);
    emit_why(emitter, why, shown);
    emit_map_end(emitter);
    return emitter_finish(emitter);
}
