/*
 * A Ruby heap at one moment: its objects, what each refers to, and the Ruby names of those
 * references. Objects, texts, details and sites go by index, and index 0 means "none".
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "abi/digest.h"
#include "abi/ruby_types.h"
#include "base/text_table.h"

/* HEAP_STRING for Ruby's T_STRING, and so on, followed by the types that only a graph has. */
#define HEAP_TYPE_NUMBER(name, number, usual_class) HEAP_##name = (number),
enum heap_type {
    FOR_EACH_RUBY_TYPE(HEAP_TYPE_NUMBER) HEAP_ROOT = 0x20,
    HEAP_SCOPE = 0x21, /* these two hold the local variables of Ruby 1.8 */
    HEAP_VARMAP = 0x22,
    HEAP_TYPE_COUNT = 0x40,
};

#define HEAP_MAX_ADDRESS ((1ULL << 48) - 1) /* arm64 has one bit more than x86-64 */
#define HEAP_MAX_BYTES ((1ULL << 39) - 1)
#define HEAP_MAX_SITES ((1U << 24) - 1)
#define HEAP_MAX_ITEMS 0xfffffff0U
#define HEAP_ENCODINGS 128
/* A dump could make a circle of superclasses. */
#define HEAP_MAX_ANCESTORS 1000

struct heap_object {
    uint64_t address : 48;
    uint64_t type : 6;
    uint64_t encoding : 7; /* of a String */
    uint64_t frozen : 1;
    uint64_t embedded : 1;
    uint64_t shared : 1;
    uint64_t interned : 1;
    uint64_t bytes : 39; /* as ObjectSpace.memsize_of gives it */
    uint64_t site : 24;
    uint64_t promoted : 1; /* to the GC's old generation; known only in a snapshot */
    uint32_t class_object; /* it is not among the references */
    uint32_t first_reference;
    uint32_t first_name;
    union {
        uint32_t length; /* where heap_has_length() */
        uint32_t detail; /* everywhere else */
    };
};

struct heap_detail {
    uint32_t name;  /* of a module, a block, a method or a kind of root */
    uint32_t inner; /* the struct of DATA, or the sort of an IMEMO or NODE */
    uint32_t file;  /* where a block or method was written */
    int32_t line;
    uint32_t superclass; /* an object */
    uint32_t open_fd;    /* a File's descriptor plus one */
    bool singleton;
};

/*
 * A label reads as in Ruby: "::CONSTANT", "$global", "@ivar", "@@cvar", "[:key]", ".member",
 * "local" or "Thread.current[:key]". The target need not be among the owner's references.
 */
struct heap_name {
    uint32_t target;
    uint32_t label;
};

struct heap_site {
    uint32_t file;
    int32_t line;
    /* In a snapshot of a process that is attached: indexes into the agent's tables, or 0. */
    uint32_t row;
    uint32_t origin; /* the frame of this file and line */
    uint32_t stack;
};

struct heap_contents {
    const char *bytes; /* with a NUL after them */
    uint32_t object;
    uint32_t size;
};

/* Two Strings with the same value are equal. */
struct heap_digest {
    uint64_t value;
    uint32_t object;
};

struct heap_totals {
    uint64_t objects;
    uint64_t bytes;
};

struct heap {
    LARGE_LIST(struct heap_object) objects; /* once sealed, a blank one follows the last */
    index_list references;
    LARGE_LIST(struct heap_name) names;
    LARGE_LIST(struct heap_detail) details;
    LARGE_LIST(struct heap_digest) digests; /* only if they were asked for */
    GArray *sites;                          /* struct heap_site */
    uint32_t encodings[HEAP_ENCODINGS];
    uint32_t first_root; /* the ROOT nodes come last: one for each kind, and then `root` */
    uint32_t root;       /* refers to the kinds, and names the global variables */
    bool has_names;      /* else no reference has one, but for some keys */
    bool names_locals;   /* local variables have labels, so a stack's other words are in none */

    /* Private. */
    struct text_table text_table;
    LARGE_LIST(struct heap_contents) contents;
    GHashTable *inner_details;
    LARGE_LIST(struct heap_name) roots; /* the label is the kind */
    LARGE_LIST(struct heap_name) globals;
    uint32_t last_named;
    uint32_t *class_names;
};

/*
 * Decides whether the heaps and analyses that follow go to disk. `heap_bytes` is about the size of
 * the next heap in its process, and `others_need` what must be left of memprof's room for others.
 */
void heap_plan_memory(uint64_t heap_bytes, uint64_t others_need);
/* Fails unless there is the memory or the disk to analyse a heap that has been built. */
MUST_CHECK struct error *heap_check_memory(const struct heap *heap);

struct heap *heap_create(void);
void heap_destroy(struct heap *heap);
DEFINE_SCOPED(heap)

/* Building. Nothing is checked here: every index must be valid by the time of heap_seal(). */

uint32_t heap_intern(struct heap *heap, const char *text);
uint32_t heap_add_detail(struct heap *heap, const struct heap_detail *detail);
/* A new, random key for the digests of Strings. */
struct digest_key heap_digest_key(void);
/* The one detail that has nothing but this `inner`. */
uint32_t heap_inner_detail(struct heap *heap, uint32_t inner);
/* 0 if there are too many. */
uint32_t heap_add_site(struct heap *heap, const char *file, int32_t line);
uint32_t heap_add_object(struct heap *heap, const struct heap_object *object);
/* The references belong to the object that was added last. */
void heap_add_references(struct heap *heap, const uint32_t *targets, uint32_t count);
/* Owners come in ascending order, but for 0, which owns the global variables. */
void heap_add_name(struct heap *heap, uint32_t owner, struct heap_name name);
/* Gives the place for the value of an object. Objects come in ascending order. */
char *heap_add_contents(struct heap *heap, uint32_t object, uint32_t size);
/* Undoes the last heap_add_contents(), for a value that could not be read. */
void heap_drop_contents(struct heap *heap);
void heap_add_root(struct heap *heap, uint32_t kind, uint32_t target);
/* What heap_references() counts, but before the heap is sealed. */
uint32_t heap_count_references_so_far(const struct heap *heap, uint32_t object);
void heap_seal(struct heap *heap);

/* Reading. */

static inline struct heap_object *heap_at(const struct heap *heap, uint32_t object)
{
    return &heap->objects.at[object];
}

/* One more than the highest index. */
static inline uint32_t heap_size(const struct heap *heap)
{
    return heap->root + 1;
}

static inline const uint32_t *heap_references(const struct heap *heap, uint32_t object,
                                              uint32_t *count)
{
    const struct heap_object *at = heap_at(heap, object);
    *count = at[1].first_reference - at->first_reference;
    return &heap->references.at[at->first_reference];
}

static inline const struct heap_name *heap_names(const struct heap *heap, uint32_t object,
                                                 uint32_t *count)
{
    const struct heap_object *at = heap_at(heap, object);
    *count = at[1].first_name - at->first_name;
    return &heap->names.at[at->first_name];
}

static inline const char *heap_text(const struct heap *heap, uint32_t text)
{
    return heap->text_table.texts.at[text];
}

static inline uint32_t heap_text_count(const struct heap *heap)
{
    return heap->text_table.texts.count;
}

static inline bool heap_is_collection(const struct heap_object *object)
{
    return object->type == HEAP_ARRAY || object->type == HEAP_HASH;
}

static inline bool heap_has_length(const struct heap_object *object)
{
    return heap_is_collection(object) || object->type == HEAP_STRING;
}

static inline bool heap_is_module(const struct heap_object *object)
{
    return object->type == HEAP_CLASS || object->type == HEAP_MODULE;
}

static inline const struct heap_detail *heap_detail(const struct heap *heap, uint32_t object)
{
    const struct heap_object *at = heap_at(heap, object);
    return &heap->details.at[heap_has_length(at) ? 0 : at->detail];
}

static inline bool heap_is_real_class(const struct heap *heap, uint32_t object)
{
    return heap_at(heap, object)->type == HEAP_CLASS && !heap_detail(heap, object)->singleton;
}

static inline const struct heap_site *heap_site(const struct heap *heap, uint32_t object)
{
    return &g_array_index(heap->sites, struct heap_site, heap_at(heap, object)->site);
}

static inline struct heap_totals heap_totals_of(const struct heap *heap, uint32_t object)
{
    return (struct heap_totals){1, heap_at(heap, object)->bytes};
}

static inline void heap_totals_add(struct heap_totals *sum, struct heap_totals more)
{
    sum->objects += more.objects;
    sum->bytes += more.bytes;
}

/* NULL if the heap does not have the object's value. */
const struct heap_contents *heap_contents(const struct heap *heap, uint32_t object);
/* 0 if the heap has no such text. */
uint32_t heap_find_text(const struct heap *heap, const char *text);
/* As a dump has it, or NULL. */
const char *heap_type_name(enum heap_type type);
/* A text: the real class, or a name in brackets as in a report. */
uint32_t heap_class_name(const struct heap *heap, uint32_t object);
