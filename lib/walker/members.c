/* Names what an object holds as instance and class variables, constants, keys and members. */
#include "walker/walker.h"

static int found_variable(VALUE id, VALUE value, struct walker *walker)
{
    send_named_by_id(walker, TEXT_VARIABLE, id, value);
    return ST_CONTINUE;
}

static int found_constant(VALUE id, VALUE entry, struct walker *walker)
{
    send_named_by_id(walker, TEXT_CONSTANT, id,
                     ((const struct rb_const_entry_struct *)entry)->value);
    return ST_CONTINUE;
}

static int found_key(VALUE key, VALUE value, struct walker *walker)
{
    uint32_t type = type_of(key);
    if (!is_heap_object(value))
        return ST_CONTINUE;
    if ((key & 0xff) == RUBY_SYMBOL_FLAG)
        send_named_by_id(walker, TEXT_SYMBOL_KEY, key >> RUBY_SPECIAL_SHIFT, value);
    else if (type == T_SYMBOL)
        send_name(walker, text_of_string(walker, TEXT_SYMBOL_KEY, RUBY(walker, sym2str, key)),
                  value);
    else if (type == T_STRING)
        send_name(walker, text_of_string(walker, TEXT_STRING_KEY, key), value);
    else if (type == T_CLASS || type == T_MODULE)
        send_name(walker, text_of_string(walker, TEXT_CLASS_KEY, RUBY(walker, mod_name, key)),
                  value);
    return ST_CONTINUE;
}

static void send_keys(struct walker *walker, VALUE hash)
{
    uint64_t length = length_of(walker, hash);
    if (length == 0 || length > walker->setup.largest_named_hash)
        return;
    /* rb_hash_foreach() can call a key's eql?, which is the application's code. */
    if (walker->setup.api.hash_stlike_foreach)
        RUBY(walker, hash_stlike_foreach, hash, found_key, walker);
    else
        RUBY(walker, hash_foreach, hash, found_key, walker);
}

static void send_constants(struct walker *walker, VALUE module)
{
    VALUE table = RUBY(walker, mod_const_at, module, NULL);
    if (!table)
        return;
    RUBY(walker, st_foreach, table, found_constant, walker);
    /* Otherwise each table would take a new chunk of malloc's, and so copy another page. */
    if (walker->setup.api.st_free_table)
        RUBY(walker, st_free_table, table);
}

/* Looks up __members__ itself, since rb_struct_members() raises for a Range, also a T_STRUCT. */
static VALUE members_of(struct walker *walker, VALUE class)
{
    if (walker->struct_class != class) {
        walker->struct_class = class;
        walker->struct_members = 0;
        VALUE id = RUBY(walker, intern, (VALUE) "__members__");
        for (; is_heap_object(class) && !walker->struct_members;
             class = RUBY(walker, class_get_superclass, class)) {
            VALUE members = type_of(class) == T_CLASS ? RUBY(walker, attr_get, class, id) : 0;
            walker->struct_members = type_of(members) == T_ARRAY ? members : 0;
        }
    }
    return walker->struct_members;
}

static void send_struct(struct walker *walker, VALUE object)
{
    VALUE members = members_of(walker, class_of(object));
    for (uint64_t i = 0; members && i < length_of(walker, members); i++) {
        VALUE name = RUBY(walker, sym2str, RUBY(walker, ary_entry, members, i));
        send_name(walker, text_of_string(walker, TEXT_MEMBER, name),
                  RUBY(walker, struct_aref, object, fixnum_of(i)));
    }
}

void send_members(struct walker *walker, VALUE object)
{
    uint32_t type = type_of(object);
    if (type == T_CLASS || type == T_MODULE)
        send_constants(walker, object);
    else if (type == T_HASH)
        send_keys(walker, object);
    else if (type == T_STRUCT)
        send_struct(walker, object);
    if (type < T_IMEMO && class_of(object))
        RUBY(walker, ivar_foreach, object, found_variable, walker);
}
