/* Reads the few fields of objects that Ruby's API gives only through macros. */
#include "walker/walker.h"

uint64_t length_of(const struct walker *walker, VALUE object)
{
    if ((object_flags(object) & T_MASK) == T_HASH)
        return (uint64_t)fixnum_value(RUBY(walker, hash_size, object));
    return sequence_length(&walker->setup.traits, object);
}

const char *bytes_of(const struct walker *walker, VALUE string)
{
    return (const char *)RUBY(walker, string_value_ptr, (VALUE)&string);
}

bool data_is(const struct walker *walker, VALUE object, const char *struct_name)
{
    const char *name =
        type_of(object) == T_DATA ? (const char *)RUBY(walker, objspace_data_type_name, object) : 0;
    for (size_t i = 0; name && name[i] == struct_name[i]; i++) {
        if (!name[i])
            return true;
    }
    return false;
}

uint64_t gc_stat(const struct walker *walker, const char *key)
{
    return RUBY(walker, gc_stat, RUBY(walker, id2sym, RUBY(walker, intern, (VALUE)key)));
}

/* Before 3.0 the running thread is a global, which still names whichever thread ran last. */
void become_main_thread(const struct walker *walker)
{
    if (!walker->setup.context_variable)
        return;
    VALUE thread = data_of(RUBY_0(walker, thread_main));
    *(VALUE *)walker->setup.context_variable =
        walker->setup.traits.locals_after_fiber ? word_of(thread, THREAD_CONTEXT_WORD) : thread;
}
