/* The types of Ruby's objects from 2.3 on. Ruby 1.8 numbers them differently; see ruby18.h. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef uint64_t VALUE;

/*
 * The types that a live object can have, from ruby/internal/value_type.h. The last column is the
 * usual class, which names an object whose own class is hidden. The VM's internal types have none.
 */
#define FOR_EACH_RUBY_TYPE(TYPE)                                                                   \
    TYPE(OBJECT, 0x01, "Object")                                                                   \
    TYPE(CLASS, 0x02, "Class")                                                                     \
    TYPE(MODULE, 0x03, "Module")                                                                   \
    TYPE(FLOAT, 0x04, "Float")                                                                     \
    TYPE(STRING, 0x05, "String")                                                                   \
    TYPE(REGEXP, 0x06, "Regexp")                                                                   \
    TYPE(ARRAY, 0x07, "Array")                                                                     \
    TYPE(HASH, 0x08, "Hash")                                                                       \
    TYPE(STRUCT, 0x09, "Struct")                                                                   \
    TYPE(BIGNUM, 0x0a, "Integer")                                                                  \
    TYPE(FILE, 0x0b, "File")                                                                       \
    TYPE(DATA, 0x0c, "Data")                                                                       \
    TYPE(MATCH, 0x0d, "MatchData")                                                                 \
    TYPE(COMPLEX, 0x0e, "Complex")                                                                 \
    TYPE(RATIONAL, 0x0f, "Rational")                                                               \
    TYPE(SYMBOL, 0x14, "Symbol")                                                                   \
    TYPE(IMEMO, 0x1a, NULL)                                                                        \
    TYPE(NODE, 0x1b, NULL)                                                                         \
    TYPE(ICLASS, 0x1c, NULL)

#define RUBY_TYPE_NUMBER(name, number, usual_class) T_##name = (number),
enum ruby_type {
    T_NONE = 0x00,   /* a free slot */
    T_ZOMBIE = 0x1d, /* garbage that waits for its finalizer */
    T_MOVED = 0x1e,  /* the old slot of an object that a compaction moved */
    T_MASK = 0x1f,
    FOR_EACH_RUBY_TYPE(RUBY_TYPE_NUMBER)
};

static inline bool slot_is_live(uint64_t flags)
{
    uint64_t type = flags & T_MASK;
    return type != T_NONE && type != T_ZOMBIE && type != T_MOVED;
}

static inline bool slot_is_moved(uint64_t flags)
{
    return (flags & T_MASK) == T_MOVED;
}

/* ruby/internal/fl_type.h. The flags from this bit on depend on the type. */
#define FL_USHIFT 12

/* An object's kind is its type and, for T_IMEMO, its `enum imemo_type` (internal/imemo.h). */
#define IMEMO_KIND(imemo_type) ((imemo_type) << FL_USHIFT | T_IMEMO)

enum {
    KIND_MASK = 0xf << FL_USHIFT | T_MASK,
    KIND_ENV = IMEMO_KIND(0),
    KIND_SVAR = IMEMO_KIND(2),
    KIND_METHOD_ENTRY = IMEMO_KIND(6),
    KIND_ISEQ = IMEMO_KIND(7),
};
