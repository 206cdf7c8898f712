/* What the walker's parts share. */
#pragma once

#include <stddef.h>

#include "abi/walker.h"
#include "freestanding/ruby/internals.h"
#include "freestanding/ruby/objects.h"
#include "walker/frames.h"
#include "walker/labels.h"

/* Ruby's functions take and return words. */
#define RUBY(walker, name, ...) ((VALUE(*)(VALUE, ...))(walker)->setup.api.name)(__VA_ARGS__)
#define RUBY_0(walker, name) ((VALUE(*)(void))(walker)->setup.api.name)()

static inline VALUE word_of(VALUE address, size_t index)
{
    return ((const VALUE *)address)[index];
}

static inline uint32_t type_of(VALUE value)
{
    return is_heap_object(value) ? object_flags(value) & T_MASK : T_NONE;
}

static inline uint32_t kind_of(const struct walker *walker, VALUE value)
{
    return is_heap_object(value)
               ? kind_from_flags(object_flags(value), walker->setup.traits.kind_mask)
               : T_NONE;
}

static inline VALUE class_of(VALUE object)
{
    return type_of(object) == T_IMEMO || type_of(object) == T_NODE ? 0 : object_class(object);
}

static inline VALUE data_of(VALUE object)
{
    return ((const struct RData *)object)->data;
}

static inline VALUE body_of(const struct walker *walker, VALUE iseq)
{
    return word_of(iseq + walker->setup.traits.iseq_body, 0);
}

static inline struct walker_frames *frames_of(struct walker *walker)
{
    return (struct walker_frames *)(walker + 1);
}

/* objects.c */
uint64_t length_of(const struct walker *walker, VALUE object);
const char *bytes_of(const struct walker *walker, VALUE string);
bool data_is(const struct walker *walker, VALUE object, const char *struct_name);
/* Only the first call allocates. */
uint64_t gc_stat(const struct walker *walker, const char *key);
void become_main_thread(const struct walker *walker);

/* name.c */
/* Returns whether it was disabled already. */
bool stop_gc(const struct walker *walker);

/* indexes.c: both give 0 for what is not an object of the snapshot. */
uint32_t index_visit(struct walker *walker, VALUE object);
uint32_t index_of(const struct walker *walker, VALUE object);
/* Moves the cursor to the object with the next number. Gives 0 after the last that was found. */
VALUE next_object(const struct walker *walker, struct walker_cursor *cursor);

/* stream.c */
/* Zeroed but for its tag, and valid until the next thing is sent. */
void *send_record(struct walker *walker, enum record_tag tag, size_t size);
void send_pair(struct walker *walker, enum record_tag tag, uint32_t first, uint32_t second);
void send_reference(struct walker *walker, uint32_t target);
struct walker_text *remembered_text(struct walker *walker, enum text_kind kind, uint64_t key);
/* Each gives the text's number, or 0. */
uint32_t send_text(struct walker *walker, enum text_kind kind, const char *bytes, uint64_t length);
uint32_t text_of_c_string(struct walker *walker, const char *text);
uint32_t text_of_string(struct walker *walker, enum text_kind kind, VALUE string);
uint32_t text_of_id(struct walker *walker, enum text_kind kind, VALUE id);
/* These name a reference of `walker->owner`. */
void send_name(struct walker *walker, uint32_t text, VALUE target);
void send_named_by_id(struct walker *walker, enum text_kind kind, VALUE id, VALUE target);

/* Each sends what it knows of `walker->owner`, which is `object`. */
void send_details(struct walker *walker, VALUE object);
void send_members(struct walker *walker, VALUE object);
void send_locals(struct walker *walker, VALUE object);

/* locals.c */
/* Also notes where a context has its fiber. */
uint64_t find_context(struct walker *walker, VALUE thread);
void find_local_table(struct walker *walker, VALUE iseq);

/* frames.c */
void find_local_count(struct walker *walker);
void send_frames(struct walker *walker, uint64_t context);

/* details.c */
void send_dead_thread(struct walker *walker);

/* symbols.c */
void send_symbol_table(struct walker *walker);

void walker_walk(struct walker *walker);
void walker_name(struct walker *walker);
void walker_check(struct walker *walker);
