#include "agent/ruby/gvl.h"

#include "agent/ruby/backend.h"
#include "agent/ruby/frames.h"
#include "agent/ruby/heap_layout.h"
#include "agent/ruby/layout_check.h"

#define RACTOR_SEARCHED 512
#define MAX_THREADS (1U << 20)

uint64_t running_context(void)
{
    return running_context_inline();
}

bool yarv_find_position(struct ruby_position *position)
{
    uint64_t context = running_context();
    uint64_t frame = context ? nearest_ruby_frame(context) : 0;
    if (frame)
        *position = (struct ruby_position){context, frame, frame_pc(frame), frame_iseq(frame)};
    return frame != 0;
}

/* rb_thread_t starts with its node in the Ractor's list, which points back to the list's head. */
static bool is_list_of_threads(const volatile struct ractor_threads *threads, uint64_t ractor)
{
    uint64_t first = threads->first;
    return threads->count - 1 < MAX_THREADS && first - ractor >= RACTOR_SEARCHED &&
           is_readable(first, VM.layout.thread_ractor + sizeof(uint64_t)) &&
           word_at(first + sizeof(uint64_t)) == (uint64_t)threads &&
           word_at(first + VM.layout.thread_ractor) == ractor;
}

static bool is_running(const volatile struct ractor_threads *threads, uint64_t thread)
{
    return threads->running == thread || threads->running_in_3_2 == thread;
}

/* The members before the threads differ from release to release, so they are found by shape. */
static bool is_scheduled(uint64_t context)
{
    uint64_t thread = word_at(context + VM.layout.context_thread);
    uint64_t ractor = current_ractor(context);
    uint32_t known = trace_scratch()->ractor_threads;
    if (known)
        return is_running((const void *)(ractor + known), thread);
    for (uint32_t at = 8; at + sizeof(struct ractor_threads) <= RACTOR_SEARCHED; at += 8) {
        const volatile struct ractor_threads *threads = (const void *)(ractor + at);
        if (is_running(threads, thread) && is_list_of_threads(threads, ractor)) {
            trace_scratch()->ractor_threads = at;
            return true;
        }
    }
    return false;
}

/*
 * ruby_thread_has_gvl_p() is also true of a thread that sleeps or waits for its turn. From 3.2 on,
 * extensions' hooks on thread events run there and may call malloc(), so the scheduler is asked.
 */
static bool holds_gvl(uint64_t context)
{
    return is_outside_blocking_region() &&
           (!TRACING.has_thread_events || (context && is_scheduled(context)));
}

/* Ruby 2.7 counts a compaction as it begins. */
static uint64_t compactions(void)
{
    return word_at(gc_count_address() + TRACING.gc.compactions);
}

/*
 * The holder of the GVL is the one that compacts, and calls malloc() meanwhile. Another Ractor's GC
 * cannot begin until this thread stops for it. References are stale until some time after the last
 * move, so only an allocation or the end of the GC proves that a compaction is over.
 */
static bool is_compacting(void)
{
    const struct trace_scratch *state = trace_scratch();
    if (VM.has_ractors)
        return state->is_moving || (!state->has_settled && during_gc());
    /* Ruby 2.7 compacts between two GCs. */
    return TRACING.gc.compactions &&
           (!gc_count_address() || compactions() != state->compactions_over);
}

bool may_read_objects(uint64_t context)
{
    return holds_gvl(context) && !is_compacting();
}

bool may_call_ruby(void)
{
    if ((VM.ready_flag && !word_at(VM.ready_flag)) || !is_outside_blocking_region())
        return false;
    return may_read_objects(TRACING.has_thread_events ? layout_sound_context() : 0) && !during_gc();
}

void gvl_note_compaction(bool is_moving)
{
    trace_scratch()->is_moving = is_moving;
    trace_scratch()->has_settled = false;
}

void gvl_note_allocation(void)
{
    struct trace_scratch *state = trace_scratch();
    state->has_settled = !state->is_moving;
    if (!VM.has_ractors && TRACING.gc.compactions && gc_count_address())
        state->compactions_over = compactions();
}
