/*
 * What the host and the walker agree on. The walker is freestanding code that runs only in a
 * throwaway copy of the target, where it may crash: the host then calls it again, and it goes on
 * with the next step. It sends the heap as a stream of records, a buffer at a time.
 */
#pragma once

#include "abi/digest.h"
#include "abi/vm.h"

/* The code starts with these offsets. Each function takes the struct walker. */
struct walker_entries {
    uint32_t walk;  /* sends roots, objects and references; allocates nothing */
    uint32_t name;  /* sends names and details; runs on the main thread */
    uint32_t check; /* may run a GC, so it comes last; runs on the same thread as `walk` */
};

/* Ruby's exported functions, without their "rb_". Those after the first five may be 0. */
/* clang-format off */
#define WALKER_FUNCTIONS(F) \
    F(objspace_reachable_objects_from_root) F(objspace_reachable_objects_from) F(obj_memsize_of) \
    F(during_gc) F(protect) F(objspace_garbage_object_p) F(objspace_markable_object_p) \
    F(objspace_data_type_name) F(hash_size) F(gc_disable_no_rest) F(gc_enable) F(gc_stat) \
    F(hash_foreach) F(hash_stlike_foreach) F(st_foreach) F(ivar_foreach) F(attr_get) \
    F(mod_const_at) F(mod_name) F(class_real) F(class_get_superclass) F(f_global_variables) \
    F(gv_get) F(struct_aref) F(ary_entry) F(intern) F(id2sym) F(id2str) F(sym2str) F(sym2id) \
    F(string_value_ptr) F(enc_from_index) F(obj_is_proc) F(obj_is_method) F(proc_get_iseq) \
    F(method_iseq) F(iseq_path) F(iseq_label) F(iseq_first_lineno) F(iseq_local_variables) \
    F(thread_main) F(thread_local_aref) F(funcallv) F(gc) F(add_event_hook) \
    F(st_free_table)
/* clang-format on */
#define WALKER_NEEDED_FUNCTIONS 5

struct walker_api {
#define MEMBER(name) uint64_t name;
    WALKER_FUNCTIONS(MEMBER)
#undef MEMBER
};

#define WALKER_BUFFER_WORDS (1U << 18)
#define WALKER_TEXT_SLOTS (1U << 16)
#define WALKER_MAX_TEXT_LENGTH 4096

/*
 * The table of numbers has granules and chunks as the shadow does. An entry has an object's number,
 * and enough bits of its address to tell it from the other words of its slot.
 */
#define WALKER_CHECK_BITS 3
#define WALKER_MAX_OBJECTS (UINT32_MAX >> WALKER_CHECK_BITS)
#define WALKER_MAX_QUEUE_BYTES_PER_OBJECT 9

struct walker_granule {
    uint64_t granule;
    uint32_t *indexes;
};

/* A place in the queue of objects. All zero is before the first. */
struct walker_cursor {
    uint64_t offset;
    VALUE object;
    uint64_t index;
};

struct walker_text {
    uint64_t key;
    uint32_t kind;
    uint32_t number;
};

struct walker_setup {
    struct walker_api api;
    struct object_traits traits;
    uint64_t context_variable; /* where Ruby before 3.0 keeps the running thread, or 0 */
    uint64_t object_space;
    uint64_t finalizer_table;  /* 0 unless Ruby leaves it out of the roots that it lists */
    uint64_t shadow_directory; /* 0 if the process is not attached */
    uint64_t shadow_chunks;
    uint64_t sparse_capacity; /* of the records, if the shadow is sparse; else 0 */
    uint32_t shadow_mask;
    uint32_t epoch;
    uint32_t largest_named_hash;
    bool on_main_thread;
    bool wants_details;  /* that only a dump shows */
    bool wants_contents; /* of strings and symbols */
    bool wants_digests;  /* of strings */
    struct digest_key digest_key;

    uint8_t *queue;
    uint32_t object_capacity;
    struct walker_granule *granules;
    uint32_t granule_mask;
    uint64_t chunks;
    uint32_t chunk_capacity;
};

struct walker_status {
    uint32_t used; /* words of the buffer, which the host reads at each trap */
    uint32_t found;
    uint32_t done;
    bool overflowed;
    bool gc_was_disabled;
    uint64_t gc_count;
    uint64_t heap_pages;
    uint64_t compactions;
    uint64_t last_marked; /* by the last GC of the process; 0 if there was no naming */
    uint64_t kept;        /* objects that the check's GC marked, or 0 if it ran none */
};

/* Allows a margin, since the GC also keeps what stacks and the VM's caches happen to hold. */
static inline bool walk_falls_short(uint64_t reached, uint64_t kept)
{
    return kept > reached + 200 + reached / 500;
}

struct walker {
    struct walker_setup setup;
    struct walker_status status;

    /* The walker's own. */
    uint64_t walk_step;
    uint64_t name_step;
    struct walker_cursor last_found;
    struct walker_cursor prefetched;
    struct walker_cursor walked;
    struct walker_cursor named;
    uint32_t chunks_used;
    uint32_t texts_sent;
    uint32_t owner;
    uint32_t owner_sent;
    uint32_t local_table_offset;
    VALUE walking_context;
    uint64_t allocated_before_naming; /* 0 if there was no naming */
    uint64_t allocated_by_naming;
    bool gc_started;
    VALUE current_class;
    VALUE globals;
    VALUE struct_class;
    VALUE struct_members;
    bool encoding_sent[128];
    struct walker_text texts[WALKER_TEXT_SLOTS];
    uint32_t buffer[WALKER_BUFFER_WORDS];
};

/*
 * A record starts with its tag. Any smaller word is a reference of the last object. Objects and
 * texts are numbered from 1, in the order in which they are sent.
 */
enum record_tag {
    RECORD_OBJECT,
    RECORD_ROOT,     /* pair: the kind's text, the object */
    RECORD_TEXT,     /* pair: enum text_kind, the length; then the bytes, padded to a word */
    RECORD_OWNER,    /* pair: the object that the next names belong to, 0 */
    RECORD_NAME,     /* pair: the text, the object */
    RECORD_ENCODING, /* pair: the text, the index */
    RECORD_DETAIL,
    RECORD_CONTENTS,
    RECORD_DIGEST, /* pair: the low and the high half, for the last object */
};
#define RECORD_BIT 0x80000000U

enum text_kind {
    TEXT_PLAIN,
    TEXT_CONSTANT,
    TEXT_VARIABLE,
    TEXT_MEMBER,
    TEXT_SYMBOL_KEY,
    TEXT_STRING_KEY,
    TEXT_CLASS_KEY,
    TEXT_FIBER_LOCAL,
};

struct record_pair {
    uint32_t tag;
    uint32_t first;
    uint32_t second;
};

struct __attribute__((packed, aligned(4))) record_object {
    uint32_t tag;
    uint32_t flags;
    uint64_t address;
    uint64_t bytes;
    uint32_t class_object;
    uint32_t row;    /* of the recording */
    uint32_t length; /* or, for DATA, the text that names its struct */
};

struct record_detail {
    uint32_t tag;
    uint32_t object;
    uint32_t name;
    uint32_t file;
    int32_t line;
    uint32_t superclass;
    uint32_t open_fd;
    uint32_t singleton;
};

struct __attribute__((packed, aligned(4))) record_contents {
    uint32_t tag;
    uint32_t object;
    uint64_t address;
    uint64_t size;
};
