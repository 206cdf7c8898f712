/* Two entries to an allocator, of which one can return an object from the other. */
#include <stdio.h>
#include <stdlib.h>

#define UNUSED_EXPORT(name)                                                                        \
    void name(void)                                                                                \
    {                                                                                              \
    }

UNUSED_EXPORT(rb_sourcefile)
UNUSED_EXPORT(rb_sourceline)
UNUSED_EXPORT(rb_class_real)
UNUSED_EXPORT(rb_class_get_superclass)
UNUSED_EXPORT(rb_class_path_cached)
UNUSED_EXPORT(rb_string_value_ptr)

long rb_argv0 = 1;
long rb_cRational = 1;
int during_gc;

__attribute__((noinline)) static void *slow_path(void)
{
    if (during_gc)
        puts("object allocation during garbage collection phase");
    return malloc(40);
}

__attribute__((noinline)) void *inner(void)
{
    return slow_path();
}

void *outer(int plain)
{
    return plain ? inner() : slow_path();
}
