/* Ruby 1.8, which walks a syntax tree, has one native thread, and never moves an object. */
#pragma once

#include "agent/core/agent.h"

#define RUBY18 (VM.ruby18)

static inline const struct ruby18_slot *slot_at(VALUE object)
{
    return (const struct ruby18_slot *)object;
}

static inline uint32_t user_shift(void)
{
    return ruby18_user_shift(word_at(object_class(word_at(RUBY18.object_class))));
}

/* For a hook that any thread can reach: whether the VM's position can be read. */
static inline bool ruby18_runs_here(void)
{
    return scratch()->only_thread == arch_thread_pointer();
}

/* ruby18_objects.c */

/* Stands in for all of agent_allocated(). */
VALUE ruby18_allocated(VALUE object);
/* Calls `visit` for each live object, and says how many there are. */
uint64_t ruby18_visit_objects(void (*visit)(VALUE object));
bool ruby18_is_in_heap(VALUE object);

/* ruby18_frames.c */

/* As current_file(), current_line() and module_name(). */
const char *ruby18_file(void);
int ruby18_line(void);
const char *ruby18_module_name(VALUE module);
/* The frame that has only the current file and line. 0 if there is no room. */
uint32_t ruby18_site(void);

struct ruby18_position {
    const char *file;
    int line;
};

/* Goes through the frames that `caller` would give. */
struct ruby18_cursor {
    struct ruby18_position position;
    uint64_t vm_frame; /* 0 after the last */
};

struct ruby18_cursor ruby18_innermost(void);
/* Moves on to the caller. 0 if there is no room. */
uint32_t ruby18_take_frame(struct ruby18_cursor *cursor);
/* The node of them all. */
uint32_t ruby18_stack(void);
