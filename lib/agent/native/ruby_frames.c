#include "agent/native/ruby_frames.h"

#include "agent/core/lanes.h"
#include "agent/core/stacks.h"
#include "agent/ruby/backend.h"
#include "agent/ruby/frames.h"
#include "agent/ruby/gvl.h"
#include "agent/tracers/memo.h"

struct ruby_frames ruby_frames_begin(uint64_t context)
{
    struct ruby_frames frames = {.lane = LANE_SHARED};
    if (!context)
        return frames;
    frames.next = innermost_frame(context);
    /* The outermost frame is the VM's dummy frame. */
    frames.end = frames_end(context) - VM.layout.frame_size;
    frames.reads_objects = may_read_objects(context);
    if (frames.reads_objects && !during_gc() && !naming_takes_lock())
        frames.lane = lane_enter(current_ractor(context));
    return frames;
}

void ruby_frames_finish(const struct ruby_frames *frames)
{
    if (frames->lane != LANE_SHARED)
        lane_leave(frames->lane);
}

/* The addresses of the code and the method entry are hashed, and never followed. */
static uint64_t key_of(enum memo_subject subject, uint64_t frame)
{
    VALUE code = frame_iseq(frame);
    return memo_mix(memo_key(subject, code ? frame_pc(frame) : 0, code), frame_method_slot(frame));
}

static uint32_t function_digest(uint64_t function)
{
    return (hash_mix(function) & MEMO_VALUE_MASK) | 1;
}

bool ruby_frame_calls(const struct ruby_frames *frames, uint64_t frame, uint64_t function)
{
    if (frame_iseq(frame))
        return false;
    if (frames->reads_objects)
        return frame_c_function(frame) == function;
    return memo_find(key_of(MEMO_C_FUNCTION, frame)) == function_digest(function);
}

static uint32_t name_frame(const struct ruby_frames *frames, uint64_t frame)
{
    uint32_t index = stack_frame_index(frames->lane, frame);
    /* Without a lane's cache, nothing would notice a new method entry at the same address. */
    if (frames->lane == LANE_SHARED || !index)
        return index;
    memo_store(key_of(MEMO_FRAME, frame), index == FRAME_HIDDEN ? MEMO_VALUE_MASK : index);
    if (!frame_iseq(frame))
        memo_store(key_of(MEMO_C_FUNCTION, frame), function_digest(frame_c_function(frame)));
    return index;
}

static uint32_t recall_frame(uint64_t frame)
{
    /* A block written in C, or a file that is being parsed. */
    if (frame_iseq(frame) && (!frame_pc(frame) || !is_ruby_frame(frame)))
        return FRAME_HIDDEN;
    uint32_t index = memo_find(key_of(MEMO_FRAME, frame));
    if (!index)
        return FRAME_UNKNOWN;
    return index == MEMO_VALUE_MASK ? FRAME_HIDDEN : index;
}

uint32_t ruby_frames_take(struct ruby_frames *frames)
{
    uint64_t frame = frames->next;
    frames->next += VM.layout.frame_size;
    return frames->reads_objects ? name_frame(frames, frame) : recall_frame(frame);
}

void ruby_frames_name_ahead(uint64_t context)
{
    struct ruby_frames frames = ruby_frames_begin(context);
    for (uint32_t depth = 0;
         frames.lane != LANE_SHARED && frames.next < frames.end && depth < STACK_MAX_FRAMES;
         depth++, frames.next += VM.layout.frame_size) {
        if (recall_frame(frames.next) == FRAME_UNKNOWN)
            name_frame(&frames, frames.next);
    }
    ruby_frames_finish(&frames);
}

/* YARV has no frames on the machine stack. They come from ruby_frames_take() instead. */
bool yarv_take_frame_below(struct frame_cursor *cursor, uint64_t address, uint32_t *index)
{
    (void)cursor;
    (void)address;
    *index = 0;
    return false;
}
