/* An extension, built against a Ruby's own headers, that gives their constants and reads memory. */
#include <ruby.h>
#include <ruby/encoding.h>
#include <ruby/version.h>

#define PUT(name, value) rb_hash_aset(all, rb_str_new_cstr(name), LL2NUM(value))
#define CONSTANT(name) PUT(#name, name)
#define OFFSET(type, member) PUT(#type "." #member, offsetof(struct type, member))

static VALUE header_constants(VALUE self)
{
    VALUE all = rb_hash_new();
    CONSTANT(T_NONE), CONSTANT(T_CLASS), CONSTANT(T_MODULE), CONSTANT(T_DATA), CONSTANT(T_IMEMO);
    CONSTANT(T_ICLASS), CONSTANT(T_ZOMBIE), CONSTANT(T_MASK);
#ifdef T_MOVED
    CONSTANT(T_MOVED);
#endif
    CONSTANT(T_OBJECT), CONSTANT(T_STRING), CONSTANT(T_ARRAY), CONSTANT(T_HASH), CONSTANT(T_STRUCT);
    CONSTANT(T_FILE), CONSTANT(T_SYMBOL), CONSTANT(T_NODE), CONSTANT(T_FLOAT), CONSTANT(T_REGEXP);
    CONSTANT(T_BIGNUM), CONSTANT(T_MATCH), CONSTANT(T_COMPLEX), CONSTANT(T_RATIONAL);
    CONSTANT(RUBY_FIXNUM_FLAG), CONSTANT(RUBY_SYMBOL_FLAG), CONSTANT(RUBY_SPECIAL_SHIFT);
    CONSTANT(FL_USHIFT), CONSTANT(RUBY_FL_FINALIZE), CONSTANT(RUBY_FL_FREEZE);
    CONSTANT(RSTRING_NOEMBED), CONSTANT(RSTRING_FSTR), CONSTANT(RARRAY_EMBED_FLAG);
    CONSTANT(RARRAY_EMBED_LEN_SHIFT), CONSTANT(RUBY_ENCODING_SHIFT), CONSTANT(ST_CONTINUE);
    CONSTANT(RUBY_ENCODING_INLINE_MAX);
    OFFSET(RBasic, klass), OFFSET(RData, data), OFFSET(RFile, fptr);
    OFFSET(OnigEncodingTypeST, name);
#if RUBY_API_VERSION_CODE >= 20400
    OFFSET(st_table, num_entries), OFFSET(st_table, entries_bound), OFFSET(st_table, entries);
#endif
    PUT("array_length_mask", RARRAY_EMBED_LEN_MASK >> RARRAY_EMBED_LEN_SHIFT);
    PUT("singleton_flag", FL_SINGLETON);
    PUT("shared_flag", ELTS_SHARED);
#if RUBY_API_VERSION_CODE >= 30300
    PUT("promoted_flag", RUBY_FL_PROMOTED);
#else
    PUT("promoted_flag", RUBY_FL_PROMOTED1);
#endif
    return all;
}

static VALUE word(VALUE self, VALUE address)
{
    return ULL2NUM(*(const uint64_t *)NUM2ULL(address));
}

static VALUE address(VALUE self, VALUE object)
{
    return ULL2NUM(object);
}

static VALUE id_of(VALUE self, VALUE symbol)
{
    return ULL2NUM(SYM2ID(symbol));
}

static VALUE data_of(VALUE self, VALUE object)
{
    return ULL2NUM((uint64_t)DATA_PTR(object));
}

static VALUE encoding_struct(VALUE self)
{
    return ULL2NUM((uint64_t)rb_utf8_encoding());
}

/* Yields its own address, and one on the machine's stack. */
static VALUE c_method(VALUE self)
{
    return rb_yield_values(2, ULL2NUM((uint64_t)c_method), ULL2NUM((uint64_t)&self));
}

void Init_probe(void)
{
    rb_define_global_function("header_constants", header_constants, 0);
    rb_define_global_function("word", word, 1);
    rb_define_global_function("address", address, 1);
    rb_define_global_function("id_of", id_of, 1);
    rb_define_global_function("data_of", data_of, 1);
    rb_define_global_function("encoding_struct", encoding_struct, 0);
    rb_define_global_function("c_method", c_method, 0);
}
