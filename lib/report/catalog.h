/*
 * Each process numbers its own names, frames and stacks. The catalog holds one copy of each for the
 * whole profile, so that equal things have equal addresses. It owns all that it returns.
 */
#pragma once

#include "profile/profile.h"

struct name {
    char *bytes;
    char *shown;            /* safe for a terminal */
    const struct name *gem; /* private to catalog_gem() */
};

struct frame {
    const struct name *method;
    const struct name *file;
    int32_t line;
    const struct name *module; /* a path, only in a C frame, whose file may be empty */
    bool is_cut;               /* it stands for the outer frames of a stack that was too deep */
    bool in_app;
};

struct stack {
    const struct frame *frame; /* the innermost */
    const struct stack *caller;
    const struct frame *app_frame; /* the innermost that is in the application, or NULL */
};

struct catalog;

/* The lookups below take a process by its place in `profile`, and an index of that process. */
struct catalog *catalog_create(const struct profile *profile);
void catalog_destroy(struct catalog *catalog);

const struct name *catalog_intern(struct catalog *catalog, const char *bytes);
const struct name *catalog_name(struct catalog *catalog, guint process, uint32_t index);
/* The same, but index 0 gives NO_RUBY_FRAME. */
const struct name *catalog_file(struct catalog *catalog, guint process, uint32_t index);
const struct name *catalog_gem(struct catalog *catalog, const struct name *file);
/* Node 0 gives NULL. */
const struct stack *catalog_stack(struct catalog *catalog, guint process, uint32_t node);

/* Orders that depend on the text alone. NULL comes first. */
int name_compare(const struct name *a, const struct name *b);
int stack_compare(const struct stack *a, const struct stack *b);
