#include "heap/class_names.h"

static uint32_t intern_owned(struct heap *heap, char *text)
{
    uint32_t index = heap_intern(heap, text);
    g_free(text);
    return index;
}

static uint32_t name_of_instances(struct heap *heap, uint32_t class_object)
{
    bool anonymous = false;
    for (int i = 0; class_object && i < HEAP_MAX_ANCESTORS; i++) {
        const struct heap_detail *detail = heap_detail(heap, class_object);
        bool is_real = heap_is_real_class(heap, class_object);
        if (is_real && detail->name && !anonymous)
            return detail->name;
        if (is_real && detail->name)
            return intern_owned(heap,
                                g_strdup_printf("(anonymous < %s)", heap_text(heap, detail->name)));
        anonymous |= is_real;
        class_object = detail->superclass;
    }
    return heap_intern(heap, "(anonymous)");
}

static uint32_t name_without_class(struct heap *heap, enum heap_type type, uint32_t inner)
{
    g_autofree char *word = g_ascii_strdown(heap_type_name(type), -1);
    if (type == HEAP_IMEMO && inner)
        return intern_owned(heap, g_strdup_printf("(imemo %s)", heap_text(heap, inner)));
    if (type >= HEAP_IMEMO)
        return intern_owned(heap, g_strdup_printf("(%s)", word));
    word[0] = g_ascii_toupper(word[0]);
    return intern_owned(heap, g_strdup_printf("(hidden %s)", word));
}

uint32_t *class_names_create(struct heap *heap)
{
    uint32_t *names = large_new(uint32_t, heap_size(heap));
    SCOPED_LARGE uint32_t *by_class = large_new(uint32_t, heap_size(heap));
    SCOPED_LARGE uint32_t *by_sort = large_new(uint32_t, heap_text_count(heap));
    uint32_t by_type[HEAP_TYPE_COUNT] = {0};
    for (uint32_t i = 1; i < heap_size(heap); i++) {
        const struct heap_object *object = heap_at(heap, i);
        bool has_class = object->class_object && object->type < HEAP_IMEMO;
        uint32_t sort = object->type == HEAP_IMEMO ? heap_detail(heap, i)->inner : 0;
        uint32_t *name = has_class ? &by_class[object->class_object]
                         : sort    ? &by_sort[sort]
                                   : &by_type[object->type];
        if (!*name)
            *name = has_class ? name_of_instances(heap, object->class_object)
                              : name_without_class(heap, object->type, sort);
        /* A class's own class is its singleton, and old dumps do not say what that stands for. */
        names[i] = has_class && heap_is_module(object)
                       ? heap_intern(heap, object->type == HEAP_CLASS ? "Class" : "Module")
                       : *name;
    }
    return names;
}
