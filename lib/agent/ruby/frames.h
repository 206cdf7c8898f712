/* Reads the VM's control frames directly. Only for use once layout_check() has passed. */
#pragma once

#include "agent/core/agent.h"
#include "freestanding/ruby/internals.h"

/* The layout of every Ruby since 3.1. The hot paths have a second copy, with it as constants. */
static ALWAYS_INLINE bool layout_is_usual(void)
{
    const struct vm_layout *layout = &VM.layout;
    return control.learned.context_in_tls && VM.has_ractors && VM.has_env_flags &&
           layout->context_stack == 0 && layout->context_stack_size == 8 &&
           layout->context_frame == 16 && layout->context_thread == 48 &&
           layout->thread_ractor == 24 && layout->frame_pc == 0 && layout->frame_iseq == 16 &&
           layout->frame_ep == 32 && layout->frame_self == 24 &&
           VM.objects.slots.smallest == USUAL_SLOT_SIZE;
}

static inline uint64_t current_context(void)
{
    uint64_t location = control.learned.context_location;
    return control.learned.context_in_tls ? arch_thread_word(location) : word_at(location);
}

#define ONLY_RACTOR 1

static ALWAYS_INLINE uint64_t current_ractor(uint64_t context)
{
    if (!VM.has_ractors)
        return ONLY_RACTOR;
    return word_at(word_at(context + VM.layout.context_thread) + VM.layout.thread_ractor);
}

/* Frames grow down from here. */
static inline uint64_t frames_end(uint64_t context)
{
    return word_at(context + VM.layout.context_stack) +
           word_at(context + VM.layout.context_stack_size) * sizeof(VALUE);
}

static inline uint64_t innermost_frame(uint64_t context)
{
    return word_at(context + VM.layout.context_frame);
}

static inline uint64_t frame_pc(uint64_t frame)
{
    return word_at(frame + VM.layout.frame_pc);
}

static inline VALUE frame_iseq(uint64_t frame)
{
    return word_at(frame + VM.layout.frame_iseq);
}

static inline VALUE frame_self(uint64_t frame)
{
    return word_at(frame + VM.layout.frame_self);
}

static inline uint64_t frame_env(uint64_t frame)
{
    return word_at(frame + VM.layout.frame_ep);
}

static inline VALUE env_word(uint64_t env, int index)
{
    return ((const VALUE *)env)[index];
}

/* Holds the method entry, a lexical scope, or special variables that point to either. */
static inline VALUE env_method_slot(uint64_t env)
{
    return env_word(env, VM_ENV_DATA_INDEX_ME_CREF + !VM.has_env_flags);
}

/* Holds a tagged pointer to the enclosing environment or, in a method's, the method's block. */
static inline uint64_t env_outer_slot(uint64_t env)
{
    return env_word(env, VM_ENV_DATA_INDEX_SPECVAL + !VM.has_env_flags);
}

/* env_method_slot() of the method that this frame's code is written in. It reads no object. */
static inline VALUE frame_method_slot(uint64_t frame)
{
    uint64_t env = frame_env(frame);
    while (env && !(word_at(env) & VM_ENV_FLAG_LOCAL))
        env = env_outer_slot(env) & ~(uint64_t)VM_TAGGED_PTR_MASK;
    return env ? env_method_slot(env) : 0;
}

static inline bool is_ruby_frame(uint64_t frame)
{
    if (LIKELY(VM.has_env_flags))
        return !(word_at(frame_env(frame)) & VM_FRAME_FLAG_CFRAME);
    /* In Ruby 2.3, the frame of a `&:name` block has that Symbol in place of its code. */
    return is_heap_object(frame_iseq(frame)) && object_kind(frame_iseq(frame)) == KIND_ISEQ;
}

/* While Ruby parses a file, it pushes a frame with a dummy iseq, which few functions accept. */
static inline bool frame_is_placeholder(uint64_t frame)
{
    return object_kind(frame_iseq(frame)) != KIND_ISEQ;
}

/* Ruby also flags the frame of an extension's Init function, which has no pc. */
static inline bool frame_ends_vm_loop(uint64_t frame)
{
    bool is_flagged = VM.has_env_flags ? word_at(frame_env(frame)) & VM_FRAME_FLAG_FINISH
                                       : word_at(frame + VM.layout.frame_self - sizeof(VALUE)) &
                                             VM_FRAME_FLAG_FINISH_2_3;
    return is_flagged && frame_pc(frame);
}

/* The frame whose position ObjectSpace would report for a new object, or 0. */
static inline uint64_t nearest_ruby_frame(uint64_t context)
{
    uint64_t end = frames_end(context);
    for (uint64_t frame = innermost_frame(context); frame < end; frame += VM.layout.frame_size) {
        if (is_ruby_frame(frame))
            return frame;
    }
    return 0;
}

/* Whether the pc still points at the instruction that made the object. A call has moved it on. */
static inline bool allocates_at_pc(uint64_t context, uint64_t frame, VALUE subject)
{
    bool is_internal = subject <= KIND_MASK && (subject & T_MASK) == T_IMEMO;
    return VM.advances_pc_late && frame == innermost_frame(context) && !is_internal;
}

static inline bool frame_is_compiled(uint64_t frame)
{
    return VM.jit != JIT_NONE && word_at(frame + VM.layout.frame_size - sizeof(VALUE));
}

/* JIT code saves its position lazily, so a frame can hold one that is not in its code at all. */
bool frame_has_position(uint64_t frame);
/* Versions disagree about the line of a frame that has not run its first instruction. */
bool frame_has_started(uint64_t frame);
/* With `at_pc`, the line of the instruction that the pc points to, rather than the one before. */
int frame_line(uint64_t frame, bool at_pc);
/* The method entry of the method whose text contains this frame's code, or 0. */
VALUE frame_method_entry(uint64_t frame);
/* The ID under which a method was defined, or 0. */
uint64_t method_id(VALUE method_entry);
/* The label of a Ruby frame that is no placeholder, such as "block in store"; or NULL. */
const char *frame_label(uint64_t frame);
/* The function that implements a C method's frame, or 0. It reads objects. */
uint64_t frame_c_function(uint64_t frame);
