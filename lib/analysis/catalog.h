/*
 * Each process numbers its own names, frames and stacks. The catalog holds one copy of each for the
 * whole profile, so that equal things have equal addresses. It owns all that it returns.
 * Each kind is also numbered from 1 with no gaps, so that an `id` can index an array.
 */
#pragma once

#include "profile/profile.h"

struct name {
    char *bytes;
    char *shown;            /* safe for a terminal */
    const char *shortened;  /* the end of `shown` that path_shortened() gives */
    const struct name *gem; /* private to catalog_gem() */
    guint id;
};

/* For a name outside any catalog. */
void name_init(struct name *name, const char *bytes);
void name_clear(struct name *name);

struct frame {
    const struct name *method;
    const struct name *file;
    int32_t line;
    const struct name *module; /* a path, only in a C frame, whose file may be empty */
    bool is_cut;               /* it stands for the outer frames of a stack that was too deep */
    bool in_app;
    guint id;
    const struct name *title; /* private to catalog_frame_title() */
};

struct stack {
    const struct frame *frame; /* the innermost */
    const struct stack *caller;
    const struct frame *app_frame; /* the innermost that is in the application, or NULL */
    guint id;                      /* greater than its caller's */
};

struct catalog;

/* The lookups below take a process by its place in `profile`, and an index of that process. */
struct catalog *catalog_create(const struct profile *profile);
void catalog_destroy(struct catalog *catalog);
DEFINE_SCOPED(catalog)
/* Makes the lookups refer to another profile. All that it has returned stays valid. */
void catalog_turn_to(struct catalog *catalog, const struct profile *profile);

const struct name *catalog_intern(struct catalog *catalog, const char *bytes);
const struct name *catalog_name(struct catalog *catalog, guint process, uint32_t index);
/* The same, but index 0 gives NO_RUBY_FRAME. */
const struct name *catalog_file(struct catalog *catalog, guint process, uint32_t index);
const struct name *catalog_gem(struct catalog *catalog, const struct name *file);
/* Node 0 gives NULL. */
const struct stack *catalog_stack(struct catalog *catalog, guint process, uint32_t node);
/* The same, without the memory for all the process's other stacks. */
const struct stack *catalog_lone_stack(struct catalog *catalog, guint process, uint32_t node);
/* By node, the process's own frame that is its stack's `app_frame`, or 0. The caller frees it. */
uint32_t *catalog_app_frames(struct catalog *catalog, guint process);
/* A stack of one frame with no method. */
const struct stack *catalog_place(struct catalog *catalog, const char *file, int32_t line);
/* A stack of one frame with no place, whose method says why there are no others. */
const struct stack *catalog_stand_in(struct catalog *catalog, const char *method);
/* The method, and its file too if the name says little alone, as "<top (required)>" does. */
const struct name *catalog_frame_title(struct catalog *catalog, const struct frame *frame);

/* The questions that catalog_pick() remembers its answers to. */
enum stack_pick {
    PICK_ENTRY,
    PICK_LOAD,
    PICK_COUNT,
};

/* Whether `stack`'s innermost frame takes the place of the one picked among its callers, if any. */
typedef bool replaces_fn(const struct stack *stack, const struct stack *picked);
/* The part of the stack that ends with the last frame that `replaces` accepts, or NULL. */
const struct stack *catalog_pick(struct catalog *catalog, const struct stack *stack,
                                 enum stack_pick pick, replaces_fn *replaces);

/* One more than the highest id so far. */
guint catalog_frame_limit(const struct catalog *catalog);
guint catalog_stack_limit(const struct catalog *catalog);

/* Orders that depend on the text alone. NULL comes first. */
int name_compare(const struct name *a, const struct name *b);
int stack_compare(const struct stack *a, const struct stack *b);

static inline guint pointer_pair_hash(const void *first, const void *second)
{
    const uint64_t mixer = 0x9e3779b97f4a7c15;
    return (guint)((((uintptr_t)first * mixer) ^ (uintptr_t)second) * mixer >> 32);
}
