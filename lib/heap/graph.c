#include "heap/graph.h"

#include "heap/class_names.h"

struct root {
    uint32_t kind;
    uint32_t target;
};

static GArray *array_with_blank(size_t item_size)
{
    return g_array_set_size(g_array_new(FALSE, TRUE, (guint)item_size), 1);
}

struct heap *heap_create(void)
{
    struct heap *heap = g_new0(struct heap, 1);
    heap->objects = array_with_blank(sizeof(struct heap_object));
    heap->references = g_array_sized_new(FALSE, FALSE, sizeof(uint32_t), 1);
    heap->names = g_array_sized_new(FALSE, FALSE, sizeof(struct heap_name), 1);
    heap->details = array_with_blank(sizeof(struct heap_detail));
    heap->sites = array_with_blank(sizeof(struct heap_site));
    heap->texts = g_ptr_array_new_with_free_func(g_free);
    heap->contents = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_bytes_unref);
    heap->text_indexes = g_hash_table_new(g_str_hash, g_str_equal);
    heap->inner_details = g_hash_table_new(NULL, NULL);
    heap->roots = g_array_new(FALSE, FALSE, sizeof(struct root));
    heap->globals = g_array_new(FALSE, FALSE, sizeof(struct heap_name));
    g_ptr_array_add(heap->texts, g_strdup(""));
    return heap;
}

void heap_destroy(struct heap *heap)
{
    GArray *arrays[] = {heap->objects, heap->references, heap->names,  heap->details,
                        heap->sites,   heap->roots,      heap->globals};
    for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++)
        g_array_unref(arrays[i]);
    g_hash_table_unref(heap->contents);
    g_hash_table_unref(heap->text_indexes);
    g_hash_table_unref(heap->inner_details);
    g_ptr_array_unref(heap->texts);
    g_free(heap->class_names);
    g_free(heap);
}

uint32_t heap_find_text(const struct heap *heap, const char *text)
{
    return GPOINTER_TO_UINT(g_hash_table_lookup(heap->text_indexes, text));
}

uint32_t heap_intern(struct heap *heap, const char *text)
{
    uint32_t index = heap_find_text(heap, text);
    if (index || !*text)
        return index;
    index = heap->texts->len;
    g_ptr_array_add(heap->texts, g_strdup(text));
    g_hash_table_insert(heap->text_indexes, heap->texts->pdata[index], GUINT_TO_POINTER(index));
    return index;
}

uint32_t heap_add_detail(struct heap *heap, const struct heap_detail *detail)
{
    return g_array_append_vals(heap->details, detail, 1)->len - 1;
}

uint32_t heap_inner_detail(struct heap *heap, uint32_t inner)
{
    void *key = GUINT_TO_POINTER(inner);
    uint32_t detail = GPOINTER_TO_UINT(g_hash_table_lookup(heap->inner_details, key));
    if (!detail && inner) {
        detail = heap_add_detail(heap, &(struct heap_detail){.inner = inner});
        g_hash_table_insert(heap->inner_details, key, GUINT_TO_POINTER(detail));
    }
    return detail;
}

uint32_t heap_add_site(struct heap *heap, const char *file, int32_t line)
{
    if (heap->sites->len > HEAP_MAX_SITES)
        return 0;
    struct heap_site site = {.file = heap_intern(heap, file), .line = line};
    return g_array_append_val(heap->sites, site)->len - 1;
}

uint32_t heap_add_object(struct heap *heap, const struct heap_object *object)
{
    uint32_t index = g_array_append_vals(heap->objects, object, 1)->len - 1;
    heap_at(heap, index)->first_reference = heap->references->len;
    return index;
}

void heap_add_references(struct heap *heap, const uint32_t *targets, uint32_t count)
{
    g_array_append_vals(heap->references, targets, count);
}

static void start_names_up_to(struct heap *heap, uint32_t owner)
{
    while (heap->last_named < owner)
        heap_at(heap, ++heap->last_named)->first_name = heap->names->len;
}

void heap_add_name(struct heap *heap, uint32_t owner, struct heap_name name)
{
    start_names_up_to(heap, owner);
    g_array_append_val(owner ? heap->names : heap->globals, name);
}

void heap_add_root(struct heap *heap, uint32_t kind, uint32_t target)
{
    struct root root = {kind, target};
    g_array_append_val(heap->roots, root);
}

uint32_t heap_count_references_so_far(const struct heap *heap, uint32_t object)
{
    const struct heap_object *at = heap_at(heap, object);
    return (object + 1 < heap->objects->len ? at[1].first_reference : heap->references->len) -
           at->first_reference;
}

static uint32_t add_root_node(struct heap *heap, uint32_t kind)
{
    uint32_t detail = heap_add_detail(heap, &(struct heap_detail){.name = kind});
    return heap_add_object(heap, &(struct heap_object){.type = HEAP_ROOT, .detail = detail});
}

void heap_seal(struct heap *heap)
{
    heap->first_root = heap->objects->len;
    for (guint i = 0; i < heap->roots->len; i++) {
        const struct root *root = &g_array_index(heap->roots, struct root, i);
        if (i == 0 || root->kind != root[-1].kind)
            add_root_node(heap, root->kind);
        heap_add_references(heap, &root->target, 1);
    }
    heap->root = add_root_node(heap, 0);
    for (uint32_t kind = heap->first_root; kind < heap->root; kind++)
        heap_add_references(heap, &kind, 1);
    for (guint i = 0; i < heap->globals->len; i++)
        heap_add_name(heap, heap->root, g_array_index(heap->globals, struct heap_name, i));
    start_names_up_to(heap, heap_add_object(heap, &(struct heap_object){0}));
    heap->class_names = class_names_create(heap);
}

const char *heap_type_name(enum heap_type type)
{
#define TYPE_NAME(name, number, usual_class) [HEAP_##name] = #name,
    static const char *const names[HEAP_TYPE_COUNT] = {[HEAP_ROOT] = "ROOT",
                                                       [HEAP_SCOPE] = "SCOPE",
                                                       [HEAP_VARMAP] = "VARMAP",
                                                       FOR_EACH_RUBY_TYPE(TYPE_NAME)};
    return names[type];
}

uint32_t heap_class_name(const struct heap *heap, uint32_t object)
{
    return heap->class_names[object];
}
