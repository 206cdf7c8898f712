#include "agent/ruby/names.h"

#include "agent/core/tables.h"
#include "agent/ruby/backend.h"

const char *string_bytes(VALUE string)
{
    return is_heap_object(string) ? RUBY(const char *, string_value_ptr, VALUE *)(&string) : NULL;
}

const char *text_of_value(VALUE value)
{
    const char *bytes =
        is_heap_object(value) && object_type(value) == T_STRING ? string_bytes(value) : NULL;
    /* A String that shares another's bytes may have no terminator of its own. */
    return bytes && !bytes[sequence_length(&VM.objects, value)] ? bytes : NULL;
}

bool names_find_ids(void)
{
    static const char names[KNOWN_ID_COUNT][sizeof("require_relative")] = {
        [ID_ACTION_NAME] = "@_action_name",
        [ID_NAME] = "@name",
        [ID_REQUIRE] = "require",
        [ID_REQUIRE_RELATIVE] = "require_relative",
        [ID_LOAD] = "load",
        [ID_LOAD_FROM_BINARY] = "load_from_binary",
        [ID_COMPILE_FILE] = "compile_file"};
    bool found = false;
    for (int i = 0; i < KNOWN_ID_COUNT; i++) {
        if (control.learned.ids[i])
            continue;
        long length = 0;
        while (names[i][length])
            length++;
        /* Interning would allocate a name that the application does not have. */
        control.learned.ids[i] =
            RUBY(uint64_t, check_id_cstr, const char *, long, void *)(names[i], length, NULL);
        found |= control.learned.ids[i] != 0;
    }
    return found;
}

VALUE real_class(VALUE klass)
{
    return RUBY(VALUE, class_real, VALUE)(klass);
}

VALUE yarv_superclass(VALUE klass)
{
    return RUBY(VALUE, class_get_superclass, VALUE)(klass);
}

/*
 * In Ruby 3.2, rb_class_path_cached() takes the VM's lock, and so may join another Ractor's GC,
 * which would sweep the new object. A nested lock does not, so it is first taken without that
 * barrier.
 */
static VALUE class_path(VALUE module)
{
    if (!VM.api.vm_lock_enter_body_nb || word_at(VM.api.single_main_ractor))
        return RUBY(VALUE, class_path_cached, VALUE)(module);
    unsigned level;
    RUBY(void, vm_lock_enter_body_nb, unsigned *)(&level);
    VALUE path = RUBY(VALUE, class_path_cached, VALUE)(module);
    RUBY(void, vm_lock_leave_body, unsigned *)(&level);
    return path;
}

/* A temporary name, such as "#<Module:0x...>::Inner", may not look like a constant's. */
static bool is_permanent(const char *name)
{
    for (const char *at = name; *at; at++) {
        bool may_start = (*at >= 'A' && *at <= 'Z') || *at & 0x80;
        bool may_follow = (*at >= 'a' && *at <= 'z') || (*at >= '0' && *at <= '9') || *at == '_' ||
                          *at == ':' || *at == '.';
        if (!may_start && (at == name || !may_follow))
            return false;
    }
    return *name != '\0';
}

const char *yarv_module_name(VALUE module)
{
    const char *name = string_bytes(class_path(module));
    if (!name && VM.api.sym2str) {
        /* The VM interned this name when it booted, so looking it up allocates nothing. */
        uint64_t key = RUBY(uint64_t, intern, const char *)("__classid__");
        VALUE symbol = RUBY(VALUE, attr_get, VALUE, uint64_t)(module, key);
        if (symbol > 8)
            name = string_bytes(RUBY(VALUE, sym2str, VALUE)(symbol));
    }
    return name;
}

const char *module_name(VALUE module)
{
    const char *name = BACKEND(module_name, module);
    return name && is_permanent(name) ? name : NULL;
}

const char *yarv_file(void)
{
    return VM.api.sourcefile ? RUBY(const char *, sourcefile, void)() : NULL;
}

int yarv_line(void)
{
    return VM.api.sourceline ? RUBY(int, sourceline, void)() : 0;
}

const char *current_file(void)
{
    return BACKEND(file, );
}

int current_line(void)
{
    return BACKEND(line, );
}

bool class_is_named(VALUE klass)
{
    VALUE real = real_class(klass);
    return real && module_name(real);
}

uint32_t intern_class_name(VALUE subject)
{
    if (subject <= KIND_MASK)
        return CLASS_KIND | (uint32_t)subject;
    if (!VM.api.class_real)
        return CLASS_KIND | T_NONE;

    uint32_t anonymous = 0;
    for (VALUE klass = real_class(subject); klass; klass = real_class(BACKEND(superclass, klass))) {
        const char *name = module_name(klass);
        if (name) {
            uint32_t text = intern_text(name);
            return text ? anonymous | text : 0;
        }
        anonymous = CLASS_ANONYMOUS;
    }
    return CLASS_ANONYMOUS;
}

/* Asking a singleton class for its object takes the VM's lock, so look among self's ancestors. */
static VALUE attached_module(VALUE singleton, VALUE self)
{
    if (object_class(self) == singleton)
        return self;
    if (object_type(self) != T_CLASS)
        return 0;
    for (VALUE klass = yarv_superclass(self); klass; klass = yarv_superclass(klass)) {
        if (object_type(klass) == T_CLASS && object_class(klass) == singleton)
            return klass;
    }
    return 0;
}

bool name_method_owner(VALUE method_entry, VALUE self, struct agent_frame *frame)
{
    VALUE owner = word_at(method_entry + VM.layout.method_entry_owner);
    if (!is_module(owner))
        return true;
    if (object_type(owner) == T_CLASS && real_class(owner) != owner) {
        if (!is_module(self))
            return is_heap_object(self) && object_class(self) == owner;
        owner = attached_module(owner, self);
        if (!owner)
            return false;
        frame->flags |= FRAME_SINGLETON;
    }
    const char *name = module_name(owner);
    frame->owner = name ? intern_text(name) : 0;
    return true;
}
