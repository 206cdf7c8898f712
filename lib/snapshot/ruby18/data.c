/* T_DATA objects. Blocks and methods are read here; for any other, its mark function is run. */
#include "heap/labels.h"
#include "process/memory.h"
#include "snapshot/ruby18/reading.h"

#define MAX_OUTER_BLOCKS 1000

/* node.h */
enum {
    NODE_CFUNC = 2,
    NODE_SCOPE = 3,
    NODE_BLOCK = 4,
};

static uint64_t member(const struct reading *reading, uint64_t structure, uint32_t offset)
{
    return process_word(reading->process, structure + offset);
}

static const struct ruby18_slot *find_node(const struct reading *reading, VALUE node)
{
    return find_typed(reading, node, T18_NODE);
}

static bool node_is(const struct reading *reading, const struct ruby18_slot *node, uint8_t sort)
{
    return node && (uint8_t)(node->flags >> reading->reader->user_shift) == sort;
}

static void set_place(struct reading *reading, const struct ruby18_slot *node,
                      struct heap_detail *detail)
{
    g_autofree char *file = node ? ruby18_read_text(reading->reader, node->klass) : NULL;
    if (!file)
        return;
    detail->file = heap_intern(reading->heap, file);
    detail->line = ruby18_node_line(node->flags, reading->reader->user_shift);
}

static uint64_t describe_block(struct reading *reading, uint64_t block, bool is_binding,
                               struct heap_detail *detail)
{
    const struct ruby18_anatomy *anatomy = reading->anatomy;
    uint64_t frame = block + anatomy->block.frame;
    const struct ruby18_slot *place =
        find_node(reading, member(reading, frame, anatomy->frame.node));
    set_place(reading,
              place ? place : find_node(reading, member(reading, block, anatomy->block.body)),
              detail);
    const char *method =
        ruby18_id_name(reading->reader, member(reading, frame, anatomy->frame.method));
    g_autofree char *label =
        g_strconcat(is_binding ? "" : "block in ", method ? method : "<main>", NULL);
    detail->name = heap_intern(reading->heap, label);

    name_reference(reading, member(reading, block, anatomy->block.self), "", "self");
    name_locals(reading, member(reading, block, anatomy->block.locals));
    name_locals(reading, member(reading, block, anatomy->block.scope));

    /* A block also owns copies of the blocks that its enclosing methods were given. */
    const uint32_t marked[] = {anatomy->block.frame + anatomy->frame.node,
                               anatomy->block.scope,
                               anatomy->block.parameters,
                               anatomy->block.body,
                               anatomy->block.self,
                               anatomy->block.locals,
                               anatomy->block.cref,
                               anatomy->block.wrapper,
                               anatomy->block.object};
    uint64_t count = 0;
    for (; block && count < MAX_OUTER_BLOCKS && reading->budget; count++, reading->budget--) {
        for (size_t i = 0; i < G_N_ELEMENTS(marked); i++)
            refer(reading, member(reading, block, marked[i]));
        block = member(reading, block, anatomy->block.previous);
    }
    return count * anatomy->block.size;
}

static uint64_t describe_method(struct reading *reading, uint64_t method,
                                struct heap_detail *detail)
{
    const struct ruby18_anatomy *anatomy = reading->anatomy;
    const char *name = ruby18_id_name(reading->reader, member(reading, method, anatomy->method.id));
    detail->name = name ? heap_intern(reading->heap, name) : 0;

    /* A method's scope has the line of its `end`, and its parameters that of its `def`. */
    VALUE body = member(reading, method, anatomy->method.body);
    const struct ruby18_slot *place = find_node(reading, body);
    if (node_is(reading, place, NODE_SCOPE))
        place = find_node(reading, place->words[2]);
    if (node_is(reading, place, NODE_BLOCK))
        place = find_node(reading, place->words[0]);
    if (!node_is(reading, place, NODE_CFUNC))
        set_place(reading, place, detail);

    VALUE receiver = member(reading, method, anatomy->method.receiver);
    refer(reading, member(reading, method, anatomy->method.owner));
    refer(reading, member(reading, method, anatomy->method.receiver_class));
    refer(reading, receiver);
    refer(reading, body);
    name_reference(reading, receiver, "", "self");
    return anatomy->method.size;
}

static void name_thread_local(struct reading *reading, const struct ruby18_entry *local)
{
    const char *key = ruby18_id_name(reading->reader, local->key);
    g_autofree char *label = key ? label_of_fiber_local(key, reading->request->strings) : NULL;
    name_reference(reading, local->value, "", label);
}

static bool is_kind_of(const struct reading *reading, const struct ruby18_slot *slot, VALUE wanted)
{
    VALUE klass = slot->klass;
    for (int depth = 0;
         klass != wanted && depth < MAX_ANCESTORS && (slot = find_slot(reading, klass)); depth++)
        klass = slot->module.superclass;
    return klass == wanted;
}

uint64_t describe_data(struct reading *reading, const struct ruby18_slot *slot,
                       struct heap_detail *detail)
{
    const struct ruby18_anatomy *anatomy = reading->anatomy;
    uint64_t pointer = slot->data.pointer;
    if (!pointer || !slot->data.mark)
        return 0;
    for (int i = 0; i < 2; i++) {
        if (is_kind_of(reading, slot, member(reading, anatomy->block_classes[i], 0))) {
            detail->inner = heap_intern(reading->heap, i ? "binding" : "proc");
            return describe_block(reading, pointer, i, detail);
        }
        if (is_kind_of(reading, slot, member(reading, anatomy->method_classes[i], 0))) {
            detail->inner = heap_intern(reading->heap, "method");
            return describe_method(reading, pointer, detail);
        }
    }
    bool is_thread = is_kind_of(reading, slot, member(reading, anatomy->thread_class, 0));
    if (is_thread)
        detail->inner = heap_intern(reading->heap, "VM/thread");
    return refer_to_marked(reading, slot->data.mark, pointer, is_thread ? name_thread_local : NULL);
}
