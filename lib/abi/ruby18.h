/* Ruby 1.8.7's objects, as its public headers lay them out, and where its state is. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* ruby.h's T_* */
enum ruby18_type {
    T18_OBJECT = 0x02,
    T18_CLASS = 0x03,
    T18_ICLASS = 0x04,
    T18_MODULE = 0x05,
    T18_FLOAT = 0x06,
    T18_STRING = 0x07,
    T18_REGEXP = 0x08,
    T18_ARRAY = 0x09,
    T18_HASH = 0x0b,
    T18_STRUCT = 0x0c,
    T18_BIGNUM = 0x0d,
    T18_FILE = 0x0e,
    T18_DATA = 0x22,
    T18_MATCH = 0x23,
    T18_BEING_MADE = 0x39, /* memprof's own */
    T18_DEFERRED = 0x3a,   /* dead, and waiting for its finalizer */
    T18_VARMAP = 0x3d,
    T18_SCOPE = 0x3e,
    T18_NODE = 0x3f,
    T18_MASK = 0x3f,
};

/* RVALUE in gc.c. Every object takes one. */
struct ruby18_slot {
    uint64_t flags;
    uint64_t klass; /* or a node's file */
    union {
        uint64_t words[3];
        struct {
            uint64_t variables;
            uint64_t methods;
            uint64_t superclass;
        } module;
        struct {
            uint64_t length;
            uint64_t elements;
            uint64_t capacity; /* or the object that they are shared with */
        } sequence;            /* a String or a Struct */
        struct {
            uint64_t length;
            uint64_t capacity;
            uint64_t elements;
        } array;
        struct {
            uint64_t mark;
            uint64_t free;
            uint64_t pointer;
        } data;
    };
};

static inline uint32_t ruby18_type(const struct ruby18_slot *slot)
{
    return slot->flags & T18_MASK;
}

static inline bool ruby18_is_live(uint64_t flags)
{
    return (flags & T18_MASK) && (flags & T18_MASK) != T18_DEFERRED;
}

static inline bool ruby18_has_class(const struct ruby18_slot *slot)
{
    return slot->flags && ruby18_type(slot) != T18_ICLASS && ruby18_type(slot) < T18_DEFERRED &&
           slot->klass;
}

/*
 * Enterprise Edition starts the flags that depend on the type one bit later. The first of them
 * marks a singleton class, so Object's own class shows which it is.
 */
static inline uint32_t ruby18_user_shift(uint64_t metaclass_flags)
{
    return metaclass_flags & 1U << 12 ? 12 : 11;
}

static inline int32_t ruby18_node_line(uint64_t flags, uint32_t user_shift)
{
    return (int32_t)(flags >> (user_shift + 8));
}

#define RUBY18_SYMBOL_TAG 0x0e
#define RUBY18_SYMBOL_SHIFT 8

/* parse.y's ID_*. An ID's low bits say what sort of name it is, unless it is an operator. */
enum {
    ID18_ALLOCATOR = 1,
    ID18_LOCAL = 1,
    ID18_SETTER = 4,
    ID18_CONSTANT = 5,
    ID18_SORT_MASK = 7,
    ID18_FIRST_NAME = 1024,
};

/* struct heaps_slot in gc.c. The heap is an array of them. Enterprise Edition's are longer. */
struct ruby18_block {
    uint64_t allocation;
    uint64_t start;
    int32_t slot_count;
};

/* Tells the two editions apart: only Enterprise Edition's next word is the end of the slots. */
static inline uint32_t ruby18_block_stride(const struct ruby18_block *first, uint64_t next_word)
{
    uint64_t end = first->start + (uint64_t)first->slot_count * sizeof(struct ruby18_slot);
    return (next_word == end ? 2 : 1) * sizeof(*first);
}

#define RUBY18_MAX_BLOCKS 65536

static inline bool ruby18_block_is_sound(const struct ruby18_block *block)
{
    return block->allocation && block->start - block->allocation < sizeof(struct ruby18_slot) &&
           block->start % sizeof(struct ruby18_slot) == 0 && block->slot_count >= 0;
}

struct ruby18_description {
    /* Addresses of variables. */
    uint64_t current_node;
    uint64_t source_file;
    uint64_t source_line;
    uint64_t current_frame;
    uint64_t object_class;
    uint64_t blocks; /* these three are static, and 0 if they were not found */
    uint64_t block_count;
    uint64_t names_by_id;
    /* Offsets in struct FRAME. */
    uint32_t frame_method;
    uint32_t frame_class;
    uint32_t frame_caller;
    uint32_t frame_replaced;
    uint32_t frame_node;
};
