/* How the host describes a Ruby VM to the agent. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "abi/ruby18.h"
#include "abi/ruby_types.h"
#include "port.h"

/* Exported functions. None of them allocates or runs Ruby code, unless it says so. Any may be 0. */
struct vm_api {
    uint64_t sourcefile;
    uint64_t sourceline;
    uint64_t class_real;
    uint64_t class_get_superclass;
    uint64_t class_path_cached;
    uint64_t string_value_ptr;
    uint64_t hash_size;
    uint64_t iseq_line_no;
    uint64_t profile_frames;
    uint64_t profile_frame_path;
    uint64_t profile_frame_label;
    uint64_t profile_frame_first_lineno;
    uint64_t postponed_job_preregister; /* from 3.3 on, with the next */
    uint64_t postponed_job_trigger;
    uint64_t postponed_job_register_one; /* before that */
    uint64_t gc_stat;                    /* allocates when first called */
    /* These may allocate or wait for other Ractors. */
    uint64_t protect;
    uint64_t intern;
    uint64_t id2sym;
    uint64_t id2str;
    uint64_t check_id_cstr;
    uint64_t attr_get;
    /* Only where class_path_cached() does not know the built-in classes. */
    uint64_t sym2str;
    /* Only where class_path_cached() takes the VM's lock. */
    uint64_t vm_lock_enter_body_nb;
    uint64_t vm_lock_leave_body;
    uint64_t single_main_ractor; /* a variable; there, and where attr_get() takes that lock */
    /* Only in 1.8, and the last only in Enterprise Edition. */
    uint64_t id2name; /* can allocate for a setter */
    uint64_t os_allocated_objects;
};

/* Byte offsets. The context is the execution context, or the thread before there was one. */
struct vm_layout {
    uint32_t context_stack;
    uint32_t context_stack_size;
    uint32_t context_frame;
    uint32_t context_thread;
    uint32_t thread_ractor;
    uint32_t frame_size; /* 0 asks the agent to find this and `context_thread` */
    uint32_t frame_pc;
    uint32_t frame_iseq;
    uint32_t frame_self;
    uint32_t frame_ep;
    uint32_t iseq_body;
    uint32_t body_size;
    uint32_t body_code;
    uint32_t method_entry_definition;
    uint32_t method_entry_owner;
    uint32_t definition_id;
};

enum path_root {
    PATH_UNKNOWN,
    PATH_ABSOLUTE,
    PATH_THREAD_POINTER,
    PATH_TLS_CALL, /* what `resolver`(`root`) returns: __tls_get_addr() */
};

#define PATH_MAX_LOADS 4

/* An address: start at the root, then add each offset and load. The last is added, not loaded. */
struct pointer_path {
    uint32_t kind;
    uint32_t loads;
    uint64_t root;
    uint64_t resolver;
    int64_t offsets[PATH_MAX_LOADS + 1];
};

/* The families of VM. See ruby/backend.h and agent/ruby/backend.h. */
enum vm_backend {
    BACKEND_YARV,
    BACKEND_RUBY18, /* its description has `ruby18` instead of a layout and a context */
    BACKEND_COUNT,
};

/* The sizes of the heap's slots, in bytes. */
struct slot_sizes {
    uint16_t smallest; /* one of the two below, which the shadow has a form for */
    uint16_t step;     /* every size is a multiple of it */
};

#define USUAL_SLOT_SIZE 40 /* the smallest of every release so far */
#define MIN_SLOT_SIZE 32

/* Where a Hash has its entries. */
enum hash_form {
    HASHES_CHAINED,   /* in the st_table of Ruby 2.3 */
    HASHES_OPEN,      /* in an st_table */
    HASHES_SMALL_2_6, /* the same, but up to eight are in an ar_table */
    HASHES_SMALL,     /* the same, with a smaller ar_table */
    HASHES_EMBEDDED,  /* the slot holds the ar_table, or the struct of the st_table */
};

/* What says how many variables an object has room for. */
enum fields_form {
    FIELDS_UNKNOWN, /* nor is any other size known */
    FIELDS_COUNTED,
    FIELDS_BY_SHAPE_IN_VM,   /* `shapes_variable` points to rb_vm_t */
    FIELDS_BY_SHAPE,         /* it points to rb_shape_tree_t */
    FIELDS_BY_FLAGGED_SHAPE, /* it is rb_shape_tree_t, and a shape's id has flags */
};

struct size_traits {
    uint32_t array_root_flag; /* RARRAY_SHARED_ROOT_FLAG */
    uint32_t struct_length_mask;
    uint16_t complex_shape; /* OBJ_TOO_COMPLEX_SHAPE_ID, whose objects have an st_table */
    uint16_t hashes;        /* enum hash_form */
    uint16_t fields;        /* enum fields_form */
    uint8_t shape_size;
    uint8_t shape_capacity; /* its offset */
};

/* Offsets in the header of a heap page. All are 0 if they are not known. */
struct age_traits {
    uint8_t page_start;
    uint8_t page_flags;
    uint8_t bitmaps;
    uint8_t in_bitmap; /* whether ages are there, and not in each object's flags */
};

/* How objects differ between versions. */
struct object_traits {
    uint32_t kind_mask;
    uint32_t shared_flag;   /* ELTS_SHARED */
    uint32_t promoted_flag; /* set in an object of the old generation */
    uint32_t fields_kind;   /* of the internal object that has a class's variables, or 0 */
    uint8_t array_length_mask;
    uint8_t locals_after_fiber; /* words from a context's fiber to its locals; 0 if it has none */
    uint8_t iseq_body;
    bool string_length_in_flags;
    bool env_is_data;
    bool locals_in_id_table;
    bool has_fiber_storage;
    bool has_compaction_count;
    bool roots_lack_finalizers; /* rb_objspace_reachable_objects_from_root() leaves them out */
    uint8_t unused[3]; /* padding would give each attach another fingerprint, and so a new area */
    struct slot_sizes slots;
    uint32_t page_bytes;
    struct size_traits sizes;
    struct age_traits ages;
};

enum jit_kind {
    JIT_NONE,
    JIT_IN_C,    /* from here on, a control frame's last word is set while YJIT runs it */
    JIT_IN_RUST, /* it can call malloc() while the frame's pc is stale */
};

struct vm_description {
    struct vm_layout layout;
    struct object_traits objects;
    uint8_t backend; /* enum vm_backend */
    uint8_t jit;     /* enum jit_kind */
    bool has_layout;
    bool has_ractors;
    bool has_env_flags;        /* a frame's type is in its environment, not in the frame */
    bool advances_pc_late;     /* the pc moves on only after a simple instruction has run */
    uint8_t moved_destination; /* its offset in a T_MOVED slot */
    uint8_t line_bias;         /* to subtract from a frame's position before iseq_line_no() */
    uint32_t kind_mask;  /* KIND_MASK, or less where an internal object uses the top bit itself */
    uint64_t ready_flag; /* a word that is zero while the VM boots, or 0 */
    uint64_t image_start;
    uint64_t image_end;
    uint64_t ractor_class;
    uint64_t shapes_variable;     /* see enum fields_form; or 0 */
    struct pointer_path context;  /* of the variable that holds the current context */
    struct pointer_path gc_count; /* of a member of the object space */
    struct vm_api api;
    struct ruby18_description ruby18;
};

/* How to list the heap's pages, as heap_layout_search() infers it. Offsets are in bytes. */
struct heap_layout {
    uint64_t list;         /* the address of the pointer to the page array; 0 until known */
    uint8_t backend;       /* enum vm_backend */
    uint8_t counted_array; /* the array starts with its length, else that follows the pointer */
    uint8_t sized_slots;   /* a header starts with its 16-bit slot size, else all are smallest */
    struct slot_sizes slots;
    uint16_t page_start; /* the offsets in a header of its first slot and of their number */
    uint16_t page_slot_count;
    uint32_t page_size;
    uint64_t block_count; /* in 1.8, where `list` leads to blocks, the address of their number */
};
