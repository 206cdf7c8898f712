#include "heap/graph.h"

#include <inttypes.h>

#include "base/log.h"
#include "base/numbers.h"
#include "base/spill.h"
#include "heap/class_names.h"
#include "process/room.h"

#define ANALYSIS_BYTES_PER_OBJECT 48

void heap_plan_memory(uint64_t heap_bytes, uint64_t others_need)
{
    struct room room = process_room(NULL);
    uint64_t usable = rise(2 * room_reserve(&room), room.bytes);
    uint64_t spare = rise(others_need, usable);
    /* Half is left for the target to grow into, and for the cache of whatever is spilled. */
    uint64_t allowance = spare < heap_bytes ? 0 : spare / 2;
    log_debug("heap: the analysis may take %" PRIu64 " MiB of memory before it goes to disk",
              allowance >> 20);
    spill_set_allowance(allowance, usable);
}

struct error *heap_check_memory(const struct heap *heap)
{
    return spill_check(ANALYSIS_BYTES_PER_OBJECT * (uint64_t)heap->objects.count);
}

struct heap *heap_create(void)
{
    struct heap *heap = g_new0(struct heap, 1);
    list_push(&heap->objects, (struct heap_object){0});
    list_reserve(&heap->references, 1);
    list_reserve(&heap->names, 1);
    list_push(&heap->details, (struct heap_detail){0});
    heap->sites = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(struct heap_site)), 1);
    text_table_init(&heap->text_table);
    heap->inner_details = g_hash_table_new(NULL, NULL);
    return heap;
}

void heap_destroy(struct heap *heap)
{
    void *arrays[] = {heap->objects.at, heap->references.at, heap->names.at,
                      heap->details.at, heap->contents.at,   heap->roots.at,
                      heap->globals.at, heap->class_names,   heap->digests.at};
    for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++)
        large_free(arrays[i]);
    g_array_unref(heap->sites);
    g_hash_table_unref(heap->inner_details);
    text_table_deinit(&heap->text_table);
    g_free(heap);
}

uint32_t heap_find_text(const struct heap *heap, const char *text)
{
    return text_table_find(&heap->text_table, text);
}

uint32_t heap_intern(struct heap *heap, const char *text)
{
    return text_table_intern(&heap->text_table, text);
}

uint32_t heap_add_detail(struct heap *heap, const struct heap_detail *detail)
{
    list_push(&heap->details, *detail);
    return heap->details.count - 1;
}

struct digest_key heap_digest_key(void)
{
    struct digest_key key;
    for (size_t i = 0; i < G_N_ELEMENTS(key.words); i++)
        key.words[i] = (uint64_t)g_random_int() << 32 | g_random_int();
    return key;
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
    uint32_t index = heap->objects.count;
    list_push(&heap->objects, *object);
    heap_at(heap, index)->first_reference = heap->references.count;
    return index;
}

void heap_add_references(struct heap *heap, const uint32_t *targets, uint32_t count)
{
    list_append(&heap->references, targets, count);
}

static void start_names_up_to(struct heap *heap, uint32_t owner)
{
    while (heap->last_named < owner)
        heap_at(heap, ++heap->last_named)->first_name = heap->names.count;
}

void heap_add_name(struct heap *heap, uint32_t owner, struct heap_name name)
{
    start_names_up_to(heap, owner);
    if (owner)
        list_push(&heap->names, name);
    else
        list_push(&heap->globals, name);
}

char *heap_add_contents(struct heap *heap, uint32_t object, uint32_t size)
{
    char *bytes = text_table_allocate(&heap->text_table, size + 1ULL);
    list_push(&heap->contents, (struct heap_contents){bytes, object, size});
    return bytes;
}

void heap_drop_contents(struct heap *heap)
{
    heap->contents.count--;
}

static int compare_with_contents(const void *object, const void *contents)
{
    uint32_t a = *(const uint32_t *)object;
    uint32_t b = ((const struct heap_contents *)contents)->object;
    return COMPARE(a, b);
}

const struct heap_contents *heap_contents(const struct heap *heap, uint32_t object)
{
    return heap->contents.count ? bsearch(&object, heap->contents.at, heap->contents.count,
                                          sizeof(*heap->contents.at), compare_with_contents)
                                : NULL;
}

void heap_add_root(struct heap *heap, uint32_t kind, uint32_t target)
{
    list_push(&heap->roots, (struct heap_name){target, kind});
}

uint32_t heap_count_references_so_far(const struct heap *heap, uint32_t object)
{
    const struct heap_object *at = heap_at(heap, object);
    return (object + 1 < heap->objects.count ? at[1].first_reference : heap->references.count) -
           at->first_reference;
}

static uint32_t add_root_node(struct heap *heap, uint32_t kind)
{
    uint32_t detail = heap_add_detail(heap, &(struct heap_detail){.name = kind});
    return heap_add_object(heap, &(struct heap_object){.type = HEAP_ROOT, .detail = detail});
}

void heap_seal(struct heap *heap)
{
    heap->first_root = heap->objects.count;
    for (guint i = 0; i < heap->roots.count; i++) {
        const struct heap_name *root = &heap->roots.at[i];
        if (i == 0 || root->label != root[-1].label)
            add_root_node(heap, root->label);
        heap_add_references(heap, &root->target, 1);
    }
    heap->root = add_root_node(heap, 0);
    for (uint32_t kind = heap->first_root; kind < heap->root; kind++)
        heap_add_references(heap, &kind, 1);
    for (guint i = 0; i < heap->globals.count; i++)
        heap_add_name(heap, heap->root, heap->globals.at[i]);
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
