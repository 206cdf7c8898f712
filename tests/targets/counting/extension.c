/* A C extension called NAME. It declares what it uses, so that one build loads into every Ruby. */
#include <stddef.h>

#define JOIN(a, b) a##b
#define INIT(name) JOIN(Init_, name)
#define QUOTE(name) #name
#define TEXT(name) QUOTE(name)

typedef unsigned long VALUE;

extern VALUE rb_cObject;
VALUE rb_str_new(const char *bytes, long length);
VALUE rb_ary_new(void);
VALUE rb_float_new_in_heap(double value);
VALUE rb_data_object_wrap(VALUE klass, void *data, void (*mark)(void *), void (*release)(void *));
void *rb_alloc_tmp_buffer(volatile VALUE *store, long length);
void rb_free_tmp_buffer(volatile VALUE *store);
VALUE rb_define_class(const char *name, VALUE superclass);
void rb_undef_alloc_func(VALUE klass);
void rb_gc_register_address(VALUE *address);
void rb_define_global_function(const char *name, VALUE (*function)(VALUE), int arity);

static VALUE wrapped;

static VALUE allocate(VALUE self)
{
    for (int i = 0; i < 300; i++) {
        volatile VALUE store = 0;
        rb_str_new("text", 4);
        rb_ary_new();
        rb_float_new_in_heap(i);
        rb_data_object_wrap(wrapped, NULL, NULL, NULL);
        *(char *)rb_alloc_tmp_buffer(&store, 4096) = 1;
        rb_free_tmp_buffer(&store);
    }
    return self;
}

void INIT(NAME)(void)
{
    rb_gc_register_address(&wrapped);
    wrapped = rb_define_class("Wrapped", rb_cObject);
    rb_undef_alloc_func(wrapped);
    rb_define_global_function("allocate_" TEXT(NAME), allocate, 0);
}
