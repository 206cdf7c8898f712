/* The least of a memcached client. Each method gives libmemcached's return code, or the value. */
#include <libmemcached/memcached.h>
#include <ruby.h>

#define TEXT(string) RSTRING_PTR(string), RSTRING_LEN(string)

static memcached_st *client;

static VALUE connect_to(VALUE self, VALUE port, VALUE binary)
{
    client = memcached_create(NULL);
    memcached_behavior_set(client, MEMCACHED_BEHAVIOR_BINARY_PROTOCOL, RTEST(binary));
    return INT2NUM(memcached_server_add(client, "127.0.0.1", NUM2INT(port)));
}

/* Its last argument travels on the stack. */
static VALUE set(VALUE self, VALUE key, VALUE value, VALUE flags)
{
    return INT2NUM(memcached_set(client, TEXT(key), TEXT(value), 0, NUM2UINT(flags)));
}

static VALUE append(VALUE self, VALUE key, VALUE value)
{
    return INT2NUM(memcached_append(client, TEXT(key), TEXT(value), 0, 0));
}

static VALUE get(VALUE self, VALUE key)
{
    size_t size;
    uint32_t flags;
    memcached_return_t outcome;
    char *bytes = memcached_get_by_key(client, "g", 1, TEXT(key), &size, &flags, &outcome);
    VALUE found = bytes ? rb_assoc_new(rb_str_new(bytes, size), UINT2NUM(flags)) : INT2NUM(outcome);
    free(bytes);
    return found;
}

static VALUE increment(VALUE self, VALUE key)
{
    uint64_t value;
    return INT2NUM(memcached_increment(client, TEXT(key), 1, &value));
}

static VALUE remove_key(VALUE self, VALUE key)
{
    return INT2NUM(memcached_delete(client, TEXT(key), 0));
}

void Init_libmemcached_calls(void)
{
    VALUE module = rb_define_module("Cache");
    rb_define_module_function(module, "connect", connect_to, 2);
    rb_define_module_function(module, "set", set, 3);
    rb_define_module_function(module, "append", append, 2);
    rb_define_module_function(module, "get", get, 1);
    rb_define_module_function(module, "increment", increment, 1);
    rb_define_module_function(module, "delete", remove_key, 1);
}
