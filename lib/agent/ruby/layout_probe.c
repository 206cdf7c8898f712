#include "agent/ruby/layout_probe.h"

#include "agent/ruby/frames.h"

#define MIN_FRAME_SIZE 40
#define MAX_FRAME_SIZE 128
#define FRAMES_TRIED 32
#define CONTEXT_SEARCHED 128
#define THREAD_SEARCHED 128

/* A thread has its Ruby object just before its Ractor, and points back to its context. */
static bool is_thread_of(uint64_t thread, uint64_t context)
{
    if (!is_readable(thread, THREAD_SEARCHED))
        return false;
    VALUE self = word_at(thread + VM.layout.thread_ractor - sizeof(VALUE));
    if (!is_readable(self, sizeof(VALUE)) || object_type(self) != T_DATA)
        return false;
    for (uint32_t offset = 0; offset < THREAD_SEARCHED; offset += sizeof(VALUE)) {
        if (word_at(thread + offset) == context)
            return true;
    }
    return false;
}

static uint32_t find_thread(uint64_t context)
{
    for (uint32_t offset = sizeof(VALUE); offset < CONTEXT_SEARCHED; offset += sizeof(VALUE)) {
        if (is_thread_of(word_at(context + offset), context))
            return offset;
    }
    return 0;
}

/* Each frame points to an environment, which starts with flags that are tagged as a Fixnum. */
static bool frames_have_size(uint64_t context, uint32_t size)
{
    uint64_t frame = innermost_frame(context);
    uint64_t end = frames_end(context);
    if (frame >= end || (end - frame) % size)
        return false;
    for (uint32_t tried = 0; frame < end && tried < FRAMES_TRIED; tried++, frame += size) {
        if (!is_readable(frame, size) || !is_readable(frame_env(frame), sizeof(VALUE)) ||
            !(word_at(frame_env(frame)) & RUBY_FIXNUM_FLAG))
            return false;
    }
    return true;
}

bool layout_probe(uint64_t context)
{
    if (!is_readable(context, CONTEXT_SEARCHED))
        return false;
    uint32_t thread = VM.has_ractors ? find_thread(context) : 0;
    if (VM.has_ractors && !thread)
        return false;
    /* A multiple of the real size would fit too, so the smallest comes first. */
    for (uint32_t size = MIN_FRAME_SIZE; size <= MAX_FRAME_SIZE; size += sizeof(VALUE)) {
        if (frames_have_size(context, size)) {
            VM.layout.context_thread = thread;
            ATOMIC_STORE(VM.layout.frame_size, size);
            return true;
        }
    }
    return false;
}
