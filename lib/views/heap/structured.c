/* `memprof heap` as YAML or JSON. */
#include "render/document.h"
#include "render/figures.h"
#include "render/table.h"
#include "views/heap/tables.h"
#include "views/heap/wording.h"

#define DEFAULT_TOP 20
#define DEFAULT_DEPTH 8
#define CLASSES_PER_HOLDER 5
#define MIN_WASTE_BYTES 4096

static void emit_children(struct emitter *emitter, const char *key, const struct heap_view *view,
                          const struct tree_row *parent, size_t levels)
{
    const struct heap *heap = view->holdings->heap;
    emit_list_begin(emitter, key);
    for (guint i = 0; levels && i < MIN(parent->children->len, given_or(view->top, DEFAULT_TOP));
         i++) {
        const struct tree_row *row = parent->children->pdata[i];
        emit_map_begin(emitter, NULL);
        emit_string(emitter, "holder", row->name);
        emit_string(emitter, "class", holder_class(heap, row));
        emit_uint(emitter, "objects", row->retained.objects);
        emit_uint(emitter, "bytes", row->retained.bytes);
        emit_uint(emitter, "untouched_bytes", row->untouched);
        emit_uint(emitter, "count", row->count);
        emit_bool(emitter, "linked", row->is_linked);
        struct figure address = figure_address(heap_at(heap, row->largest)->address);
        emit_string(emitter, "address", row->largest ? address.text : NULL);
        emit_strings(emitter, "shared_with", row->shared_with);
        table_emit_once(table_of_classes(heap, row->classes, CLASSES_PER_HOLDER), "classes",
                        emitter);
        emit_children(emitter, "children", view, row, levels - 1);
        emit_map_end(emitter);
    }
    emit_list_end(emitter);
}

static void emit_wrappers(struct emitter *emitter, const struct holdings *holdings, size_t top)
{
    emit_list_begin(emitter, "unsized");
    for (guint i = 0; i < MIN(holdings->wrappers->len, top); i++) {
        const struct wrappers *found = &g_array_index(holdings->wrappers, struct wrappers, i);
        emit_row_begin(emitter, NULL);
        emit_string(emitter, "class", heap_text(holdings->heap, found->class_name));
        emit_string(emitter, "holder", holder_name(found->holder));
        emit_uint(emitter, "objects", found->objects);
        emit_map_end(emitter);
    }
    emit_list_end(emitter);
}

static void emit_process(struct emitter *emitter, const struct holdings *holdings)
{
    if (holdings->pid) {
        emit_row_begin(emitter, "process");
        emit_int(emitter, "pid", holdings->pid);
        emit_string(emitter, "command", holdings->command);
        emit_string(emitter, "ruby", holdings->ruby_version);
        emit_map_end(emitter);
    } else {
        emit_null(emitter, "process");
    }
    if (holdings->has_memory) {
        emit_uint(emitter, "rss_bytes", holdings->memory.rss);
        table_emit_once(table_of_memory(holdings, false), "memory", emitter);
    } else {
        emit_null(emitter, "rss_bytes");
        emit_null(emitter, "memory");
    }
}

struct error *heap_write_structured(const struct heap_view *view, FILE *out)
{
    const struct holdings *holdings = view->holdings;
    const struct tree_row *root = holdings->tree->root;
    size_t top = given_or(view->top, SIZE_MAX);
    g_autofree char *answer = heap_answer(view);
    g_autoptr(GPtrArray) remarks = heap_remarks(view);

    struct emitter *emitter = emitter_create(view->format, out);
    emit_map_begin(emitter, NULL);
    emit_preamble(emitter, false, view->warnings);
    emit_string(emitter, "answer", answer);
    emit_strings(emitter, "notes", remarks);
    emit_process(emitter, holdings);
    emit_uint(emitter, "objects", root->retained.objects);
    emit_uint(emitter, "bytes", root->retained.bytes);
    emit_uint(emitter, "unrooted_objects", holdings->unrooted.objects);
    emit_uint(emitter, "unrooted_bytes", holdings->unrooted.bytes);
    emit_children(emitter, "holders", view, root, given_or(view->depth, DEFAULT_DEPTH));
    table_emit_once(table_of_classes(holdings->heap, root->classes, top), "classes", emitter);
    table_emit_once(table_of_waste(holdings, top, MIN_WASTE_BYTES), "waste", emitter);
    emit_wrappers(emitter, holdings, given_or(view->top, DEFAULT_TOP));
    emit_map_end(emitter);
    return emitter_finish(emitter);
}
