#include "graphs.h"

#include "heap/changes.h"

#define FIRST_CLASS_ADDRESS 0x10000000U

static GArray *edges_create(void)
{
    return g_array_new(FALSE, FALSE, sizeof(struct edge));
}

struct sketch *sketch_create(void)
{
    struct sketch *sketch = g_new0(struct sketch, 1);
    sketch->nodes = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(struct node)), 1);
    sketch->globals = edges_create();
    return sketch;
}

void sketch_destroy(struct sketch *sketch)
{
    for (guint i = 1; i < sketch->nodes->len; i++)
        g_array_unref(sketch_at(sketch, i)->edges);
    g_array_unref(sketch->nodes);
    g_array_unref(sketch->globals);
    g_free(sketch);
}

struct node *sketch_at(const struct sketch *sketch, uint32_t node)
{
    return &g_array_index(sketch->nodes, struct node, node);
}

uint32_t sketch_add(struct sketch *sketch, const char *class_name)
{
    struct node node = {.type = g_str_equal(class_name, "Array")    ? HEAP_ARRAY
                                : g_str_equal(class_name, "Hash")   ? HEAP_HASH
                                : g_str_equal(class_name, "String") ? HEAP_STRING
                                                                    : HEAP_OBJECT,
                        .class_name = class_name,
                        .bytes = 40,
                        .edges = edges_create()};
    return g_array_append_val(sketch->nodes, node)->len - 1;
}

uint32_t sketch_link(struct sketch *sketch, uint32_t from, const char *label, uint32_t to)
{
    struct edge edge = {g_intern_string(label), to};
    g_array_append_val(from ? sketch_at(sketch, from)->edges : sketch->globals, edge);
    return to;
}

uint32_t sketch_add_random(struct sketch *sketch, GRand *random, uint32_t count)
{
    static const char *const classes[] = {"Array", "Order", "Line"};
    uint32_t first = sketch->nodes->len;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t node = sketch_add(sketch, classes[g_rand_int(random) % G_N_ELEMENTS(classes)]);
        sketch_at(sketch, node)->bytes += 8 * (g_rand_int(random) % 100);
        for (uint32_t edges = g_rand_int(random) % 4; edges > 0; edges--)
            sketch_link(sketch, node, NULL, first + g_rand_int(random) % count);
    }
    return first;
}

static uint64_t address_of(const struct sketch *sketch, uint32_t node)
{
    return sketch->moved ? FIRST_CLASS_ADDRESS - node * 40ULL : node * 40ULL;
}

static uint64_t class_address(GPtrArray *classes, const char *name)
{
    guint index = classes->len;
    if (!g_ptr_array_find_with_equal_func(classes, name, g_str_equal, &index))
        g_ptr_array_add(classes, (char *)name);
    return FIRST_CLASS_ADDRESS + g_str_hash(name) % 100003 * 40ULL;
}

static void build_node(struct heap_builder *builder, const struct sketch *sketch, uint32_t number,
                       GPtrArray *classes)
{
    const struct node *node = sketch_at(sketch, number);
    struct heap_object object = {.address = address_of(sketch, number) & HEAP_MAX_ADDRESS,
                                 .type = node->type & (HEAP_TYPE_COUNT - 1),
                                 .bytes = node->bytes};
    if (heap_has_length(&object))
        object.length = node->type == HEAP_STRING ? node->length : node->edges->len;
    if (node->line)
        object.site = heap_add_site(builder->heap, "app.rb", node->line) & HEAP_MAX_SITES;
    builder_add_object(builder, &object, class_address(classes, node->class_name));
    for (guint i = 0; i < node->edges->len; i++) {
        struct edge edge = g_array_index(node->edges, struct edge, i);
        builder_add_reference(builder, address_of(sketch, edge.target));
        if (edge.label)
            builder_add_name(builder, heap_intern(builder->heap, edge.label),
                             address_of(sketch, edge.target));
    }
}

static void build_class(struct heap_builder *builder, const char *name, GPtrArray *classes)
{
    struct heap_detail detail = {.name = heap_intern(builder->heap, name)};
    struct heap_object object = {.address = class_address(classes, name) & HEAP_MAX_ADDRESS,
                                 .type = HEAP_CLASS,
                                 .detail = heap_add_detail(builder->heap, &detail)};
    builder_add_object(builder, &object, class_address(classes, "Object"));
    for (guint i = 1; g_str_equal(name, "Object") && i < classes->len; i++) {
        g_autofree char *constant = g_strconcat("::", classes->pdata[i], NULL);
        builder_add_name(builder, heap_intern(builder->heap, constant),
                         class_address(classes, classes->pdata[i]));
    }
}

struct heap *sketch_build(const struct sketch *sketch)
{
    SCOPED(heap_builder) builder = heap_builder_create();
    g_autoptr(GPtrArray) classes = g_ptr_array_new();
    builder_add_root(builder, heap_intern(builder->heap, "vm"), class_address(classes, "Object"));
    /* A class that only a later heap had would be a new object. */
    class_address(classes, "Order");
    class_address(classes, "Line");
    for (guint i = 1; i < sketch->nodes->len; i++)
        build_node(builder, sketch, i, classes);
    for (guint i = 0; i < classes->len; i++)
        build_class(builder, classes->pdata[i], classes);
    for (guint i = 0; i < sketch->globals->len; i++) {
        struct edge edge = g_array_index(sketch->globals, struct edge, i);
        builder_add_global(builder, heap_intern(builder->heap, edge.label),
                           address_of(sketch, edge.target));
    }
    struct build_faults faults;
    struct heap *heap = builder_finish(builder, &faults);
    g_assert(!faults.repeated && !faults.dangling);
    heap->has_names = true;
    heap_seal(heap);
    return heap;
}

struct leaks *leaks_between(const struct heap *earlier, const struct heap *later)
{
    SCOPED(changes) changes = changes_between(earlier, later);
    struct leaks *leaks = changes_find_leaks(changes);
    leaks_rank(leaks);
    return leaks;
}
