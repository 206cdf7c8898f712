/*
 * What memprof assumes about the VM's private structs: frames, environments, methods and threads.
 * Offsets that DWARF or the version supplies are in struct vm_layout instead. Names and files are
 * those of Ruby's source.
 */
#pragma once

#include "abi/ruby_types.h"

/* vm_core.h: the flags in an environment's first word. */
enum {
    VM_ENV_FLAG_LOCAL = 0x02,
    VM_FRAME_FLAG_FINISH = 0x20, /* the last frame that its call of vm_exec() runs */
    VM_FRAME_FLAG_CFRAME = 0x80,
    VM_FRAME_FLAG_FINISH_2_3 = 0x200, /* in the frame itself, in the word before `self` */
};

/* vm_core.h: the words around a frame's `ep`. Ruby 2.3 has no flags, so the first two are later. */
enum {
    VM_ENV_DATA_INDEX_ME_CREF = -2,
    VM_ENV_DATA_INDEX_SPECVAL = -1,
    VM_ENV_DATA_INDEX_ENV = 1,
    VM_ENV_DATA_SIZE = 3,
    VM_TAGGED_PTR_MASK = 0x03, /* of VM_ENV_PREV_EP() */
};

/* vm_core.h: the offset of rb_control_frame_t's `sp`, which follows `pc` in every version. */
#define CONTROL_FRAME_SP 8

/* vm_core.h: an environment that a block has captured. `env` points to its first variable. */
struct rb_env {
    VALUE flags;
    VALUE iseq;
    const VALUE *ep;
    const VALUE *env;
};

/* In 2.3 it is the struct of a T_DATA, and holds the variables itself. */
struct rb_env_2_3 {
    int32_t env_size;
    struct {
        VALUE self;
        const VALUE *ep;
        VALUE iseq;
        VALUE proc;
    } block;
    VALUE env[];
};

/* internal/imemo.h: it takes the place of the method entry once $~ or $_ is set. */
struct vm_svar {
    VALUE flags;
    VALUE cref_or_me;
};

/* method.h */
struct rb_method_entry_struct {
    VALUE flags;
    VALUE defined_class;
    uint64_t def;
    uint64_t called_id;
};

/* method.h: a C method's body, which its definition has just before `original_id`. */
struct rb_method_cfunc_struct {
    uint64_t func;
    uint64_t invoker;
    int32_t argc;
};

/* constant.h */
struct rb_const_entry_struct {
    uint32_t flag;
    int32_t line;
    VALUE value;
};

/* id_table.c. A key is an ID without its low RUBY_ID_SCOPE_SHIFT bits (id.h), and 0 if unused. */
#define RUBY_ID_SCOPE_SHIFT 4

struct rb_id_table {
    int32_t capa, num, used;
    const struct rb_id_item {
        uint32_t key;
        int32_t collision;
        VALUE val;
    } * items;
};

/* shape.h, in 3.2. An object has the index of its shape in the top half of its flags. */
#define SHAPE_FLAG_SHIFT 32
#define SHAPE_IVAR 1
#define INVALID_SHAPE_ID UINT32_MAX
/* In 4.0 the index is only a part of a shape's id. */
#define SHAPE_ID_OFFSET_MASK 0x7ffff
#define SHAPE_ID_FL_TOO_COMPLEX (1U << 27)

struct rb_shape {
    uint64_t edges;
    uint64_t edge_name;
    uint32_t next_iv_index;
    uint32_t capacity;
    uint8_t type;
    uint32_t parent_id;
};

/* vm_core.h, in words. */
enum {
    THREAD_CONTEXT_WORD = 4,  /* rb_thread_t's `ec`, from 2.5 to 2.7 */
    STORAGE_AFTER_LOCALS = 3, /* from an execution context's `local_storage` to its `storage` */
};

/* ractor_core.h and thread_pthread.h: the start of rb_ractor_t's `threads`, from 3.2 on. */
struct ractor_threads {
    uint64_t first;
    uint64_t last;
    uint32_t count;
    uint32_t blocking;
    uint32_t sleeping;
    uint64_t running_in_3_2; /* later, a mutex starts here */
    uint64_t mutex[4];
    uint64_t running;
};
