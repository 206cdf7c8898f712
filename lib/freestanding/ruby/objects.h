/*
 * How Ruby lays out its values and objects, as far as every release since 2.3 agrees. What differs
 * between releases is in lib/ruby/versions.c. Names and files are those of Ruby's source.
 */
#pragma once

#include "abi/vm.h"

/* ruby/internal/special_consts.h */
enum {
    RUBY_FIXNUM_FLAG = 0x01,
    RUBY_SYMBOL_FLAG = 0x0c, /* in the low byte of a static Symbol, whose ID is above it */
    RUBY_SPECIAL_SHIFT = 8,
};

/* The opposite of RB_SPECIAL_CONST_P(). Before 3.2, nil is 8. */
static inline bool is_heap_object(VALUE value)
{
    return value % 8 == 0 && value > 8;
}

static inline int64_t fixnum_value(VALUE fixnum)
{
    return (int64_t)fixnum >> 1;
}

static inline VALUE fixnum_of(uint64_t number)
{
    return number << 1 | RUBY_FIXNUM_FLAG;
}

enum {
    /* ruby/internal/fl_type.h */
    RUBY_FL_AGE_MASK = 3 << 5, /* FL_PROMOTED0 and FL_PROMOTED1, up to 3.2 */
    RUBY_FL_FINALIZE = 1 << 7,
    RUBY_FL_FREEZE = 1 << 11,
    /* ruby/internal/core/rstring.h. From 3.2 on, no length is among the flags. */
    RSTRING_NOEMBED = 1 << (FL_USHIFT + 1),
    RSTRING_FSTR = 1 << (FL_USHIFT + 17),
    RSTRING_EMBED_LEN_SHIFT = FL_USHIFT + 2,
    RSTRING_EMBED_LEN_MASK = 31 << RSTRING_EMBED_LEN_SHIFT,
    /* internal/string.h */
    STR_NOFREE = 1 << (FL_USHIFT + 18),
    /* ruby/internal/core/robject.h. The second replaces the first in 4.0. */
    ROBJECT_EMBED = 1 << (FL_USHIFT + 1),
    ROBJECT_HEAP = 1 << (FL_USHIFT + 4),
    /* internal/hash.h, from 2.6 on */
    RHASH_ST_TABLE_FLAG = 1 << (FL_USHIFT + 3),
    AR_TABLE_2_6_SIZE = 192,
    AR_TABLE_SIZE = 128,
    /* internal/bignum.h */
    BIGNUM_EMBED_FLAG = 1 << (FL_USHIFT + 2),
    SIZEOF_BDIGIT = 4,
    /* ruby/internal/core/rarray.h */
    RARRAY_EMBED_FLAG = 1 << (FL_USHIFT + 1),
    RARRAY_EMBED_LEN_SHIFT = FL_USHIFT + 3,
    /* ruby/internal/encoding/encoding.h. The highest index stands for all that do not fit. */
    RUBY_ENCODING_SHIFT = FL_USHIFT + 10,
    RUBY_ENCODING_INLINE_MAX = 127,
};

/* The next five are in ruby/internal/core/. */
struct RBasic {
    VALUE flags;
    VALUE klass;
};

/* Embedded bytes start at `ptr`, or before 3.2 at `len`. */
struct RString {
    struct RBasic basic;
    uint64_t len;
    uint64_t ptr;
    uint64_t aux;
};

struct RArray {
    struct RBasic basic;
    uint64_t len; /* unless it is embedded */
};

struct RData {
    struct RBasic basic;
    uint64_t dmark, dfree;
    uint64_t data;
};

struct RFile {
    struct RBasic basic;
    uint64_t fptr;
};

/* ruby/onigmo.h; it is Ruby's rb_encoding. */
struct OnigEncodingTypeST {
    uint64_t precise_mbc_enc_len;
    const char *name;
};

/* ruby/st.h and st.c, from 2.4 on. */
struct st_table {
    uint8_t entry_power, bin_power, size_ind;
    uint32_t rebuilds_num;
    uint64_t type;
    uint64_t num_entries;
    uint64_t bins;
    uint64_t entries_start, entries_bound;
    uint64_t entries;
};

struct st_table_entry {
    uint64_t hash, key, record;
};

#define RESERVED_HASH_VAL UINT64_MAX /* of a deleted entry */
#define ST_CONTINUE 0

/* The same in 2.3. A packed table has an array of entries, and any other has chains of them. */
struct st_table_2_3 {
    uint64_t type;
    uint64_t num_bins;
    uint64_t entries_packed : 1;
    uint64_t num_entries : 63;
    uint64_t bins_or_entries;
    uint64_t real_entries;
};

struct st_table_entry_2_3 {
    struct st_table_entry entry;
    uint64_t next;
};

/* With the lists that keep the entries' order, which those two structs leave out. */
#define ST_TABLE_2_3_SIZE 48
#define ST_TABLE_ENTRY_2_3_SIZE 48

/* The next three follow the pointer, so they are only for code that runs in the target or its copy.
 */
static inline VALUE object_flags(VALUE object)
{
    return ((const struct RBasic *)object)->flags;
}

static inline VALUE object_class(VALUE object)
{
    return ((const struct RBasic *)object)->klass;
}

/* Of a String or an Array, and 0 for any other object. */
static inline uint64_t sequence_length(const struct object_traits *traits, VALUE object)
{
    VALUE flags = object_flags(object);
    if ((flags & T_MASK) == T_STRING)
        return traits->string_length_in_flags && !(flags & RSTRING_NOEMBED)
                   ? (flags & RSTRING_EMBED_LEN_MASK) >> RSTRING_EMBED_LEN_SHIFT
                   : ((const struct RString *)object)->len;
    if ((flags & T_MASK) != T_ARRAY)
        return 0;
    return flags & RARRAY_EMBED_FLAG ? flags >> RARRAY_EMBED_LEN_SHIFT & traits->array_length_mask
                                     : ((const struct RArray *)object)->len;
}

/* `kind_mask` is the version's. */
static inline uint32_t kind_from_flags(VALUE flags, uint32_t kind_mask)
{
    uint32_t type = flags & T_MASK;
    return type == T_IMEMO ? flags & kind_mask : type;
}
