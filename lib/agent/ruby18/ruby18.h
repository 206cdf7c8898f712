/* Ruby 1.8, which walks a syntax tree, has one native thread, and never moves an object. */
#pragma once

#include "agent/ruby/backend.h"

#define RUBY18 (VM.ruby18)

static inline const struct ruby18_slot *slot_at(VALUE object)
{
    return (const struct ruby18_slot *)object;
}

static inline uint32_t user_shift(void)
{
    return ruby18_user_shift(word_at(object_class(word_at(RUBY18.object_class))));
}

bool ruby18_is_in_heap(VALUE object);
/* The index of the frame that has only the current file and line. 0 if there is no room. */
uint32_t ruby18_site(void);
/* The innermost node of the stack that `caller` would give, STACK_LOST or STACK_EMPTY. */
uint32_t ruby18_stack(void);
