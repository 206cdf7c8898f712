/* Holds objects as C extensions do. It declares what it uses, so one build loads into every Ruby.
 */
#include <stddef.h>

typedef unsigned long VALUE;

extern VALUE rb_cObject;
VALUE rb_data_object_wrap(VALUE klass, void *data, void (*mark)(void *), void (*release)(void *));
VALUE rb_define_class(const char *name, VALUE superclass);
void rb_undef_alloc_func(VALUE klass);
void rb_gc_mark(VALUE object);
int rb_during_gc(void);
void rb_gc_register_address(VALUE *address);
void rb_gc_register_mark_object(VALUE object);
void rb_define_variable(const char *name, VALUE *variable);
void rb_define_global_function(const char *name, VALUE (*function)(VALUE, VALUE), int arity);
void Init_holding(void);

static VALUE wrapper_class, registered, variable, marked, gc_only;
static volatile int is_broken;

static VALUE register_address(VALUE self, VALUE object)
{
    registered = object;
    rb_gc_register_address(&registered);
    return self;
}

static VALUE register_mark_object(VALUE self, VALUE object)
{
    rb_gc_register_mark_object(object);
    return self;
}

static VALUE define_variable(VALUE self, VALUE object)
{
    variable = object;
    rb_define_variable("$defined_in_c", &variable);
    return self;
}

static void mark(void *slot)
{
    if (is_broken && !rb_during_gc())
        __builtin_trap();
    if (slot != &gc_only || rb_during_gc())
        rb_gc_mark(*(VALUE *)slot);
}

static VALUE wrap(VALUE self, VALUE object)
{
    (void)self;
    marked = object;
    return rb_data_object_wrap(wrapper_class, &marked, mark, NULL);
}

static VALUE wrap_for_gc_only(VALUE self, VALUE object)
{
    (void)self;
    gc_only = object;
    return rb_data_object_wrap(wrapper_class, &gc_only, mark, NULL);
}

/* While it is true, the mark function crashes unless the GC calls it. */
static VALUE break_marking(VALUE self, VALUE flag)
{
    is_broken = flag != 0;
    return self;
}

void Init_holding(void)
{
    wrapper_class = rb_define_class("Wrapper", rb_cObject);
    rb_undef_alloc_func(wrapper_class);
    rb_define_global_function("register_address", register_address, 1);
    rb_define_global_function("register_mark_object", register_mark_object, 1);
    rb_define_global_function("define_variable", define_variable, 1);
    rb_define_global_function("wrap", wrap, 1);
    rb_define_global_function("wrap_for_gc_only", wrap_for_gc_only, 1);
    rb_define_global_function("break_marking", break_marking, 1);
}
