/* What the parts of ruby18_heap_read() share. */
#pragma once

#include "heap/builder.h"
#include "ruby/ruby18/reader.h"
#include "snapshot/ruby18/heap.h"

#define MAX_ANCESTORS 256

/* Slots that lie side by side in the process. */
struct slot_run {
    uint64_t start;
    uint64_t count;
    struct ruby18_slot *slots;
    bool *reached;
};

struct reading {
    const struct ruby18_heap_request *request;
    const struct ruby18_anatomy *anatomy;
    const struct process *process;
    struct ruby18_reader *reader;
    struct heap_builder *builder;
    struct heap *heap;
    GArray *runs;              /* struct slot_run, by address */
    GArray *reached;           /* VALUE, in the order in which they are added */
    GHashTable *outside_ivars; /* an object that is no T_OBJECT to the table of its variables */
    GHashTable *members;       /* a Struct's class to a GArray of its members' Symbols */
    uint32_t root_kind;        /* while it is set, references are roots */
    uint64_t budget;           /* words that may yet be read beyond the slots */
    uint64_t unwalked;
};

/* references.c */

/* The copy of a live object, or NULL. */
const struct ruby18_slot *find_slot(const struct reading *reading, VALUE object);
const struct ruby18_slot *find_typed(const struct reading *reading, VALUE object, uint32_t type);
/* Gives uint64_t, and none if they cannot be read. */
GArray *read_words(struct reading *reading, uint64_t address, uint64_t count);
GArray *read_table(struct reading *reading, uint64_t table, uint64_t *size);
/* Queues the object for add_object(), once. False if the value is no live object. */
bool reach(struct reading *reading, VALUE value);
/* These add to the object that was added last. Values that are no objects are left out. */
void refer(struct reading *reading, VALUE value);
void refer_to_words(struct reading *reading, uint64_t address, uint64_t count);
/* Gives the bytes of the ranges and tables that the function marks. */
uint64_t refer_to_marked(struct reading *reading, uint64_t function, uint64_t argument,
                         void (*name)(struct reading *, const struct ruby18_entry *));
/* The label is `prefix` and `name`. Without a name there is none. */
void name_reference(struct reading *reading, VALUE value, const char *prefix, const char *name);

/* objects.c */

void add_object(struct reading *reading, VALUE address);
/* Names what a scope or a varmap holds, and the varmaps after it. */
void name_locals(struct reading *reading, VALUE holder);

/* data.c */

/* Adds the references of a T_DATA, fills in its detail, and gives the bytes that it points to. */
uint64_t describe_data(struct reading *reading, const struct ruby18_slot *slot,
                       struct heap_detail *detail);
