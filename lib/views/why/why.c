#include "views/why/why.h"

#include <inttypes.h>

#include "render/document.h"
#include "render/figures.h"
#include "render/table.h"
#include "views/heap/tables.h"

#define DEFAULT_TOP 20
#define CLASSES_AS_TEXT 5
#define FACT_WIDTH 9

static const struct table_column retained_columns[] = {{"bytes", "Retained", .unit = UNIT_BYTES},
                                                       {"objects", "Objects", .unit = UNIT_COUNT},
                                                       {"class", "Class", .style = STYLE_NAME},
                                                       {0}};
static const struct table_column instance_columns[] = {
    {"objects", "Instances", .unit = UNIT_COUNT},
    {"retained_bytes", "Retained", .unit = UNIT_BYTES},
    {"example", "Example", .style = STYLE_DIM, .align_right = true, .fallback = "a root"},
    {"path", "Shortest path", .style = STYLE_NAME},
    {0}};
static const struct table_column object_columns[] = {
    {"references", "References", .unit = UNIT_COUNT},
    {"from", "From", .style = STYLE_DIM, .align_right = true, .fallback = "a root"},
    {"path", "Path", .style = STYLE_NAME},
    {0}};

static struct table *table_of_paths(const struct why *why, guint shown)
{
    struct table *table = table_create();
    for (guint i = 0; i < shown; i++) {
        const struct holder_path *row = &g_array_index(why->paths, struct holder_path, i);
        table_add_row(table);
        table_put_text(table, "path", row->path);
        table_put_uint(table, why->address ? "references" : "objects", row->count);
        table_put_address(table, why->address ? "from" : "example", row->address);
        if (why->address)
            continue;
        table_put_uint(table, "retained_objects", row->retained.objects);
        table_put_uint(table, "retained_bytes", row->retained.bytes);
    }
    return table;
}

static void add_subclasses(const struct why *why, const struct facts *facts)
{
    const GArray *classes = why->subclasses;
    uint64_t objects = 0;
    for (guint i = 0; i < classes->len; i++)
        objects += g_array_index(classes, struct class_total, i).totals.objects;
    facts_add(facts, "But", "its subclasses, such as %s, have %s; --subclasses includes them",
              heap_text(why->heap, g_array_index(classes, struct class_total, 0).name),
              figure_count(objects).text);
}

static void add_facts(const struct why *why, const struct facts *facts)
{
    if (why->holder)
        facts_add(facts, "Holder", "%s", why->holder);
    if (why->address)
        facts_add(facts, "Object", "%s 0x%" PRIx64 ", %s", why->class_name, why->address,
                  figure_bytes(why->own.bytes).text);
    else if (why->holder)
        facts_add(facts, "Objects", "%s of %s, %s", figure_count(why->own.objects).text,
                  why->class_name ? why->class_name : "several classes",
                  figure_bytes(why->own.bytes).text);
    else
        facts_add(facts, "Class", "%s%s: %s live instance%s, %s", why->class_name,
                  why->with_subclasses ? " and its subclasses" : "",
                  figure_count(why->own.objects).text, plural(why->own.objects),
                  figure_bytes(why->own.bytes).text);
    if (why->subclasses && why->subclasses->len)
        add_subclasses(why, facts);
    if (why->file)
        facts_add(facts, "Made at", "%s:%" PRId32, why->file, why->line);
    if (why->own.objects)
        facts_add(facts, "Retains", "%s in %s object%s that would go with %s",
                  figure_bytes(why->retained.bytes).text, figure_count(why->retained.objects).text,
                  plural(why->retained.objects), why->address ? "it" : "them");
    if (why->shared_with_vm.bytes > why->retained.bytes / 10)
        facts_add(facts, "And", "%s in %s more, once running methods and the VM's caches let go",
                  figure_bytes(why->shared_with_vm.bytes).text,
                  figure_count(why->shared_with_vm.objects).text);
}

static void write_text(const struct why *why, const struct table *paths, guint shown, FILE *out)
{
    add_facts(why, &(struct facts){.out = out, .name_width = FACT_WIDTH});
    if (why->classes->len > 1)
        table_write_once(table_of_classes(why->heap, why->classes, CLASSES_AS_TEXT),
                         retained_columns, out);
    if (!shown)
        return;
    fputc('\n', out);
    table_write_text(paths, why->address ? object_columns : instance_columns, out);
    if (shown == why->paths->len)
        return;
    struct terminal terminal = terminal_of(out);
    fputc('\n', out);
    terminal_left_out(&terminal, "path", shown, why->paths->len);
}

static void emit_subject(struct emitter *emitter, const struct why *why)
{
    if (why->holder)
        emit_string(emitter, "holder", why->holder);
    emit_string(emitter, "class", why->class_name);
    if (why->address) {
        emit_string(emitter, "address", figure_address(why->address).text);
        emit_place(emitter, why->file, why->line);
    }
    emit_uint(emitter, "objects", why->own.objects);
    emit_uint(emitter, "bytes", why->own.bytes);
    emit_uint(emitter, "retained_objects", why->retained.objects);
    emit_uint(emitter, "retained_bytes", why->retained.bytes);
    emit_uint(emitter, "shared_with_vm_bytes", why->shared_with_vm.bytes);
    table_emit_once(table_of_classes(why->heap, why->classes, SIZE_MAX), "classes", emitter);
    if (why->subclasses)
        table_emit_once(table_of_classes(why->heap, why->subclasses, SIZE_MAX), "subclasses",
                        emitter);
}

struct error *why_write(const struct why *why, const struct report_options *options,
                        const GPtrArray *warnings, FILE *out)
{
    size_t default_top = options->format == FORMAT_TEXT ? DEFAULT_TOP : SIZE_MAX;
    guint shown = (guint)MIN(why->paths->len, options->top ? options->top : default_top);
    SCOPED(table) paths = table_of_paths(why, shown);
    if (options->format == FORMAT_TEXT) {
        write_text(why, paths, shown, out);
        return NULL;
    }
    struct emitter *emitter = emitter_create(options->format, out);
    emit_map_begin(emitter, NULL);
    emit_preamble(emitter, false, warnings);
    emit_subject(emitter, why);
    table_emit(paths, "paths", emitter);
    emit_map_end(emitter);
    return emitter_finish(emitter);
}
