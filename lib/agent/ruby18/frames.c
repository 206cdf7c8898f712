/* Positions come from the node that is being evaluated, and from those that each frame saved. */
#include "agent/core/cache.h"
#include "agent/core/stacks.h"
#include "agent/core/tables.h"
#include "agent/ruby/gvl.h"
#include "agent/ruby/names.h"
#include "agent/ruby18/ruby18.h"

#define MAX_SETTER_LENGTH 127
/* Keeps a frame's key apart from a row's, and from that of a site. */
#define KEY_OF_FRAME (1ULL << ADDRESS_BITS)

struct ruby18_position {
    const char *file;
    int line;
};

static struct ruby18_position position_of(VALUE node)
{
    return (struct ruby18_position){(const char *)slot_at(node)->klass,
                                    ruby18_node_line(slot_at(node)->flags, user_shift())};
}

/* There is no node while a file is parsed. */
static struct ruby18_position current_position(void)
{
    VALUE node = word_at(RUBY18.current_node);
    if (node)
        return position_of(node);
    return (struct ruby18_position){(const char *)word_at(RUBY18.source_file),
                                    *(const int *)RUBY18.source_line};
}

const char *ruby18_file(void)
{
    return current_position().file;
}

int ruby18_line(void)
{
    return current_position().line;
}

/* A library's own threads reach the hooks too, and must not read the VM's position. */
static bool is_vm_thread(void)
{
    return scratch()->only_thread == arch_thread_pointer();
}

bool ruby18_find_position(struct ruby_position *position)
{
    if (!is_vm_thread())
        return false;
    *position =
        (struct ruby_position){.place = (uint32_t)ruby18_line(), .code = (uint64_t)ruby18_file()};
    return true;
}

VALUE ruby18_superclass(VALUE klass)
{
    return slot_at(klass)->module.superclass;
}

/* The VM interned these names when it booted, so looking them up allocates nothing. */
static VALUE hidden_variable(VALUE module, const char *name)
{
    uint64_t id = RUBY(uint64_t, intern, const char *)(name);
    return RUBY(VALUE, attr_get, VALUE, uint64_t)(module, id);
}

static const char *name_of(uint64_t id)
{
    return RUBY(const char *, id2name, uint64_t)(id);
}

const char *ruby18_module_name(VALUE module)
{
    VALUE path = hidden_variable(module, "__classpath__");
    if (is_heap_object(path))
        return (const char *)slot_at(path)->sequence.elements;
    VALUE symbol = hidden_variable(module, "__classid__");
    return (uint8_t)symbol == RUBY18_SYMBOL_TAG ? name_of(symbol >> RUBY18_SYMBOL_SHIFT) : NULL;
}

/* Asked for the name of a setter, the VM may allocate one. So it is made from the getter's. */
static uint32_t intern_method_name(uint64_t id)
{
    if (id < ID18_FIRST_NAME || (id & ID18_SORT_MASK) != ID18_SETTER)
        return intern_text(name_of(id) ? name_of(id) : "(unknown)");
    const char *getter = name_of(id - ID18_SETTER + ID18_LOCAL);
    if (!getter)
        getter = name_of(id - ID18_SETTER + ID18_CONSTANT);
    char name[MAX_SETTER_LENGTH + 2];
    uint32_t length = 0;
    for (; getter && getter[length] && length < MAX_SETTER_LENGTH; length++)
        name[length] = getter[length];
    name[length] = '=';
    name[length + 1] = '\0';
    return intern_text(name);
}

static bool is_module_in_heap(VALUE value)
{
    return ruby18_is_in_heap(value) && ruby18_type(slot_at(value)) >= T18_CLASS &&
           ruby18_type(slot_at(value)) <= T18_MODULE;
}

static void name_owner(VALUE owner, struct agent_frame *frame)
{
    if (ruby18_type(slot_at(owner)) == T18_ICLASS) {
        owner = slot_at(owner)->klass;
    } else if (slot_at(owner)->flags >> user_shift() & 1) {
        owner = hidden_variable(owner, "__attached__");
        frame->flags = FRAME_SINGLETON;
    }
    const char *name = is_module_in_heap(owner) ? module_name(owner) : NULL;
    frame->owner = name ? intern_text(name) : 0;
}

static bool describe_method(uint64_t id, VALUE owner, struct agent_frame *frame)
{
    /* A few frames of the VM's own leave both uninitialised. */
    bool has_owner = is_module_in_heap(owner);
    if (!id || (!has_owner && (owner || id < ID18_FIRST_NAME))) {
        frame->label = intern_text("<main>");
        return frame->label;
    }
    if (has_owner)
        name_owner(owner, frame);
    frame->label = intern_method_name(id);
    return frame->label;
}

/* The index in TABLE_FRAMES. With a `vm_frame` of 0 it is a site's, which names no method. */
static uint32_t find_frame(struct ruby18_position position, uint64_t vm_frame)
{
    /* The line goes into the bits above the file name's address, and its rest above the ID. */
    uint64_t line = (uint32_t)position.line;
    struct cache_key key = {(uint64_t)position.file ^ line << (ADDRESS_BITS + 1),
                            line >> (63 - ADDRESS_BITS) << 32, 0};
    uint64_t id = vm_frame ? word_at(vm_frame + RUBY18.frame_method) : 0;
    if (vm_frame) {
        key.position ^= KEY_OF_FRAME;
        key.code ^= id;
        key.subject = word_at(vm_frame + RUBY18.frame_class);
    } else {
        key.subject = KIND_MASK;
    }
    uint32_t generation = cache_generation();
    uint32_t index = cache_find(0, key, generation);
    if (index)
        return index;

    struct agent_frame frame = {0};
    if (position.file) {
        frame.file = intern_text(position.file);
        frame.line = position.line;
    }
    if ((position.file && !frame.file) || (vm_frame && !describe_method(id, key.subject, &frame)))
        return 0;
    index = intern_frame(&frame);
    if (index)
        cache_store(0, key, generation, index);
    return index;
}

uint32_t ruby18_site(void)
{
    return find_frame(current_position(), 0);
}

/* The first frame is static. Any on the heap are a Proc's copies, whose nodes may be dead. */
static bool is_running(uint64_t vm_frame)
{
    return vm_frame > (uint64_t)__builtin_frame_address(0) ||
           (vm_frame >= VM.image_start && vm_frame < VM.image_end);
}

/* Under `eval`, the frame of the binding stands in for the one that was really called. */
static uint64_t frame_as_called(uint64_t vm_frame)
{
    uint64_t caller = word_at(vm_frame + RUBY18.frame_caller);
    uint64_t replaced = word_at(vm_frame + RUBY18.frame_replaced);
    return !is_running(caller) && is_running(replaced) ? replaced : vm_frame;
}

static struct frame_cursor cursor_at(struct ruby18_position position, uint64_t vm_frame)
{
    return (struct frame_cursor){.has_begun = true,
                                 .line = position.line,
                                 .file = position.file,
                                 .frame = position.file && is_running(vm_frame) ? vm_frame : 0};
}

static struct frame_cursor innermost(void)
{
    uint64_t vm_frame = word_at(RUBY18.current_frame);
    if (word_at(vm_frame + RUBY18.frame_method) == ID18_ALLOCATOR)
        vm_frame = word_at(vm_frame + RUBY18.frame_caller);
    return cursor_at(current_position(), vm_frame);
}

/* Moves on to the caller. Returns 0 if there is no room. */
static uint32_t take_frame(struct frame_cursor *cursor)
{
    uint32_t index =
        find_frame((struct ruby18_position){cursor->file, cursor->line}, cursor->frame);
    uint64_t called = frame_as_called(cursor->frame);
    VALUE node = word_at(called + RUBY18.frame_node);
    *cursor = cursor_at(node ? position_of(node) : (struct ruby18_position){0},
                        word_at(called + RUBY18.frame_caller));
    return index;
}

/* Each struct FRAME is a local variable of a C function, except the outermost, which is static. */
bool ruby18_take_frame_below(struct frame_cursor *cursor, uint64_t address, uint32_t *index)
{
    if (!cursor->has_begun && is_vm_thread() && !during_gc())
        *cursor = innermost();
    if (!cursor->frame || cursor->frame >= address)
        return false;
    *index = take_frame(cursor);
    return true;
}

uint32_t ruby18_stack(void)
{
    uint32_t *frames = lane_memory(0)->previous.nodes;
    uint32_t depth = 0;
    struct frame_cursor cursor = innermost();
    while (cursor.frame && depth < STACK_MAX_FRAMES)
        frames[depth++] = take_frame(&cursor);
    uint32_t node = cursor.frame ? truncation_node() : 0;
    while (depth-- > 0) {
        node = frames[depth] ? intern_node(node, frames[depth]) : 0;
        if (!node)
            return STACK_LOST;
    }
    return node ? node : STACK_EMPTY;
}
