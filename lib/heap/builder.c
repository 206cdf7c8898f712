#include "heap/builder.h"

#include "heap/address_index.h"

struct builder_link {
    uint64_t address;
    uint32_t owner;
    uint32_t text;
};

struct heap_builder *heap_builder_create(void)
{
    struct heap_builder *builder = g_new0(struct heap_builder, 1);
    builder->heap = heap_create();
    list_push(&builder->classes, 0);
    return builder;
}

void heap_builder_destroy(struct heap_builder *builder)
{
    if (builder->heap)
        heap_destroy(builder->heap);
    large_free(builder->classes.at);
    large_free(builder->references.at);
    large_free(builder->names.at);
    large_free(builder->roots.at);
    large_free(builder->superclasses.at);
    g_free(builder);
}

uint32_t builder_add_object(struct heap_builder *builder, const struct heap_object *object,
                            uint64_t class_address)
{
    uint32_t index = heap_add_object(builder->heap, object);
    heap_at(builder->heap, index)->first_reference = builder->references.count;
    list_push(&builder->classes, class_address);
    return index;
}

void builder_add_reference(struct heap_builder *builder, uint64_t address)
{
    list_push(&builder->references, address);
}

static void add_link(link_list *links, uint64_t address, uint32_t owner, uint32_t text)
{
    list_push(links, (struct builder_link){address, owner, text});
}

void builder_add_name(struct heap_builder *builder, uint32_t label, uint64_t address)
{
    add_link(&builder->names, address, builder->classes.count - 1, label);
}

void builder_set_superclass(struct heap_builder *builder, uint64_t address)
{
    add_link(&builder->superclasses, address, builder->classes.count - 1, 0);
}

void builder_add_global(struct heap_builder *builder, uint32_t label, uint64_t address)
{
    add_link(&builder->names, address, 0, label);
}

void builder_add_root(struct heap_builder *builder, uint32_t kind, uint64_t address)
{
    add_link(&builder->roots, address, 0, kind);
}

/*
 * Even a whole dump of Ruby 2 lacks two things: the object that it was written to, which is on the
 * stack, and the Strings in which it cached some modules' names as it wrote.
 */
static uint64_t count_dangling_roots(const struct heap_builder *builder,
                                     const struct address_index *index, uint64_t *output)
{
    uint64_t dangling = 0;
    for (guint i = 0; i < builder->roots.count; i++) {
        const struct builder_link *root = &builder->roots.at[i];
        if (address_index_find(index, root->address))
            continue;
        if (!*output && g_str_equal(heap_text(builder->heap, root->text), "machine_context"))
            *output = root->address;
        dangling += root->address != *output;
    }
    return dangling;
}

static uint64_t resolve_references(const struct heap_builder *builder,
                                   const struct address_index *index)
{
    struct heap *heap = builder->heap;
    uint64_t output = 0;
    uint64_t dangling = count_dangling_roots(builder, index, &output);
    for (uint32_t i = 1; i < heap->objects.count; i++) {
        struct heap_object *object = heap_at(heap, i);
        uint32_t first = object->first_reference;
        uint32_t end =
            i + 1 < heap->objects.count ? object[1].first_reference : builder->references.count;
        object->first_reference = heap->references.count;
        object->class_object = address_index_find(index, builder->classes.at[i]);
        bool may_lack_name = output && heap_is_module(object);
        for (uint32_t r = first; r < end; r++) {
            uint64_t address = builder->references.at[r];
            uint32_t target = address_index_find(index, address);
            if (target)
                heap_add_references(heap, &target, 1);
            else if (may_lack_name)
                may_lack_name = false;
            else
                dangling += address != output;
        }
    }
    return dangling;
}

static void apply_name(struct heap *heap, const struct builder_link *link, uint32_t target)
{
    heap_add_name(heap, link->owner, (struct heap_name){target, link->text});
}

static void apply_root(struct heap *heap, const struct builder_link *link, uint32_t target)
{
    heap_add_root(heap, link->text, target);
}

static void apply_superclass(struct heap *heap, const struct builder_link *link, uint32_t target)
{
    heap->details.at[heap_at(heap, link->owner)->detail].superclass = target;
}

static void resolve_links(struct heap *heap, const struct address_index *index,
                          const link_list *links,
                          void (*apply)(struct heap *, const struct builder_link *, uint32_t))
{
    for (guint i = 0; i < links->count; i++) {
        const struct builder_link *link = &links->at[i];
        uint32_t target = address_index_find(index, link->address);
        if (target)
            apply(heap, link, target);
    }
}

struct heap *builder_finish(struct heap_builder *builder, struct build_faults *faults)
{
    struct heap *heap = builder->heap;
    *faults = (struct build_faults){0};
    SCOPED(address_index) index = address_index_create(heap, heap->objects.count);
    for (uint32_t i = 1; i < heap->objects.count; i++) {
        if (!address_index_add(index, i) && !faults->repeated)
            faults->repeated = i;
    }
    faults->dangling = resolve_references(builder, index);
    resolve_links(heap, index, &builder->names, apply_name);
    resolve_links(heap, index, &builder->roots, apply_root);
    resolve_links(heap, index, &builder->superclasses, apply_superclass);
    return g_steal_pointer(&builder->heap);
}
