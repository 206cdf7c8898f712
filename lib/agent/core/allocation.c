/* Counts each new object. agent_allocated() has the fast path, and count_slowly() any case. */
#include "agent/buffers/transient.h"
#include "agent/core/cache.h"
#include "agent/core/entries.h"
#include "agent/core/lanes.h"
#include "agent/core/shadow.h"
#include "agent/core/sites.h"
#include "agent/core/stacks.h"
#include "agent/core/tables.h"
#include "agent/ruby/backend.h"
#include "agent/ruby/frames.h"
#include "agent/ruby/heap_layout.h"
#include "agent/ruby/loading.h"
#include "agent/ruby/vm_count.h"
#include "agent/tracers/threads.h"

/* An object's subject is its class, or its kind if it has no class. */
static ALWAYS_INLINE VALUE subject_of(VALUE object)
{
    uint32_t type = object_type(object);
    if (LIKELY(type < T_IMEMO && type != T_NONE && object_class(object)))
        return object_class(object);
    return object_kind(object);
}

static ALWAYS_INLINE bool may_be_cache_key(VALUE object)
{
    uint32_t kind = object_kind(object);
    return kind == T_CLASS || kind == T_MODULE || kind == KIND_ISEQ || kind == KIND_METHOD_ENTRY;
}

static ALWAYS_INLINE uint32_t with_stack(uint32_t plain_row, uint32_t lane, uint64_t context,
                                         VALUE subject, bool is_thinned)
{
    uint32_t stack = STACK_LOST;
    if (lane != LANE_SHARED)
        stack = context ? stack_from_frames(lane, context, subject) : stack_from_api(lane);
    return row_with_stack_or_plain(plain_row, stack, is_thinned);
}

/* Returns the object's entry for the shadow. */
static uint32_t count(uint32_t lane, uint32_t row, uint32_t sized_slot)
{
    if (!row) {
        ATOMIC_ADD(shared()->totals.dropped, 1);
        ATOMIC_ADD(shared()->totals.dropped_bytes,
                   (uint64_t)slot_size(sized_slot) * control.sample);
    } else if (lane == LANE_SHARED) {
        ATOMIC_ADD(sums_at(row)->allocated, 1);
    } else {
        sums_at(row)->allocated++;
    }
    return row ? row : SHADOW_DROPPED | shared()->window.epoch;
}

/*
 * The GC scans the stack conservatively, so a pointer that the agent spills there could keep
 * garbage alive. The agent holds the inverted value instead. A second call undoes the first.
 */
static ALWAYS_INLINE VALUE hide_from_gc(VALUE value)
{
    value = ~value;
    __asm__ volatile("" : "+r"(value));
    return value;
}

static ALWAYS_INLINE void note_latest(uint32_t lane, VALUE object, uint64_t position,
                                      uint32_t plain_row)
{
    /* An internal object, such as a call's cache, is made in passing and owns no later buffer. */
    if (UNLIKELY(object_type(object) == T_IMEMO))
        return;
    shared()->lanes[lane].latest_object = object;
    scratch()->lanes[lane].latest_position = position;
    scratch()->lanes[lane].latest_row = plain_row;
}

static uint64_t position_in(uint64_t context)
{
    uint64_t frame = context ? nearest_ruby_frame(context) : 0;
    return frame ? site_position(context, frame) : UNREAD_POSITION;
}

static VALUE replace_in_shadow(VALUE object, uint32_t entry)
{
    bool was_watched = shadow_is_sparse(control.sample) && shadow_is_watched(object);
    shadow_set(object, entry);
    /* The cache may still have a key that died in this slot, or one that shares its bit. */
    if (was_watched && !entry && cache_needs_watch(object))
        shadow_watch(object);
    return object;
}

VALUE agent_slot_reused(VALUE object)
{
    if (!control.gate)
        return object;
    if (may_be_cache_key(object))
        cache_note_birth(shared()->parallel ? LANE_SHARED : 0, object);
    return replace_in_shadow(object, 0);
}

VALUE yarv_allocated(VALUE object)
{
    if (control.learned.quiet_thread == arch_thread_pointer())
        return replace_in_shadow(object, 0);
    bool is_birth = may_be_cache_key(object);
    VALUE subject = subject_of(object);
    VALUE hidden = hide_from_gc(object);
    if (!control.learned.heap.list)
        heap_layout_learn(hide_from_gc(hidden));
    uint32_t sized_slot = sized_slot_of(hide_from_gc(hidden));

    uint64_t context = readable_context();
    uint32_t wipes = ATOMIC_LOAD(control.wipes);
    uint32_t lane = enter_lane(subject, context);
    if (is_birth) {
        cache_note_birth(lane, hide_from_gc(hidden));
        scratch()->lanes[lane].latest_position = 0;
    }
    struct lane_events due = lane_advance(lane);
    if (context && lane != LANE_SHARED)
        loading_note_object(lane, context, hide_from_gc(hidden));
    uint32_t shadow = 0, plain_row = 0;
    if (due.sample || control.sample <= 1) {
        /* A new site also triggers the checks below, since the process may go idle after it. */
        uint32_t row = plain_row = find_row(lane, context, subject, sized_slot, &due.check);
        if (row && due.sample && control.stacks)
            row = with_stack(row, lane, context, subject, due.is_thinned);
        if (tables_were_emptied(wipes))
            plain_row = 0;
        else
            shadow = count(lane, row, sized_slot);
    }
    note_latest(lane, hide_from_gc(hidden),
                plain_row && control.sample <= 1 ? position_in(context) : 0, plain_row);
    lane_leave(lane);

    if (due.check) {
        vm_count_check();
        tracers_tick(false);
    }
    replace_in_shadow(hide_from_gc(hidden), shadow);
    if (lane == 0)
        transient_count_early();
    return hide_from_gc(hidden);
}

static NOINLINE VALUE count_slowly(VALUE object)
{
    /* The stub tested the gate before the allocator, which can run for as long as a GC does. */
    if (!control.gate || (VM.ready_flag && !word_at(VM.ready_flag)))
        return object;
    return BACKEND(allocated, object);
}

/* A row is rarely in the CPU's caches, so it is fetched now and counted at the next allocation. */
static ALWAYS_INLINE void count_late(uint32_t row)
{
    uint32_t earlier = shared()->lanes[0].uncounted_row;
    shared()->lanes[0].uncounted_row = row;
    __builtin_prefetch(&sums_at(row)->allocated);
    if (LIKELY(earlier < GEOMETRY.tables[TABLE_ROWS].capacity))
        sums_at(earlier)->allocated++;
}

static NOINLINE VALUE count_with_stack(VALUE object, uint64_t context, uint32_t plain_row)
{
    VALUE subject = subject_of(object);
    VALUE hidden = hide_from_gc(object);
    uint32_t wipes = ATOMIC_LOAD(control.wipes);
    uint32_t row = with_stack(plain_row, 0, context, subject, false);
    if (UNLIKELY(tables_were_emptied(wipes)))
        return hide_from_gc(hidden);
    count_late(row);
    return shadow_set_dense(hide_from_gc(hidden), row, VM.objects.slots.smallest);
}

static ALWAYS_INLINE VALUE count_at_known_site(VALUE object, uint64_t context)
{
    /* Read before any store, after which the compiler no longer knows it to be the usual one. */
    uint32_t smallest_slot = VM.objects.slots.smallest;
    uint64_t frame = nearest_ruby_frame(context);
    if (UNLIKELY(!frame))
        return count_slowly(object);
    struct cache_key key = site_key(context, frame, subject_of(object), sized_slot_of(object));
    uint32_t row = cache_find_next_site(key);
    if (UNLIKELY(!row || row & ROW_ANONYMOUS))
        return count_slowly(object);
    note_latest(0, object, site_position(context, frame), row);
    shared()->lanes[0].seen++;
    if (control.stacks == 1)
        return count_with_stack(object, context, row);
    count_late(row);
    return shadow_set_dense(object, row, smallest_slot);
}

/*
 * The fast path, for the first Ractor's ordinary objects. Every branch ends in a tail call, so an
 * object that is not sampled costs no stack frame. No gate check is needed here: detach zeroes the
 * lane's owner, so the comparison below fails.
 */
static ALWAYS_INLINE VALUE count_quickly(VALUE object, VALUE (*at_site)(VALUE, uint64_t))
{
    uint64_t context = current_context();
    uint64_t seen = shared()->lanes[0].seen + 1;
    if (UNLIKELY(scratch()->lanes[0].owner != current_ractor(context) ||
                 seen >= shared()->lanes[0].next_event || may_be_cache_key(object)))
        return count_slowly(object);
    if (control.sample <= 1)
        return at_site(object, context);
    uint32_t smallest_slot = VM.objects.slots.smallest;
    shared()->lanes[0].seen = seen;
    shared()->lanes[0].latest_object = object;
    if (shadow_is_sparse(control.sample))
        return shadow_is_watched(object) ? agent_slot_reused(object) : object;
    return shadow_set_dense(object, 0, smallest_slot);
}

static NOINLINE VALUE at_site_in_any_layout(VALUE object, uint64_t context)
{
    return count_at_known_site(object, context);
}

static HOT NOINLINE VALUE at_site_in_usual_layout(VALUE object, uint64_t context)
{
    ASSUME(layout_is_usual());
    return count_at_known_site(object, context);
}

/* Requests are traced on this path alone, so that the usual one has nothing to test. */
static NOINLINE VALUE count_in_any_layout(VALUE object)
{
    if (tracing(TRACER_REQUESTS) && control.gate) {
        struct thread_state *thread = this_thread();
        thread->allocated++;
        thread->allocated_bytes += slot_size(sized_slot_of(object));
    }
    return control.fast ? count_quickly(object, at_site_in_any_layout) : count_slowly(object);
}

HOT VALUE agent_allocated(VALUE object)
{
    if (UNLIKELY(control.fast != FAST_USUAL_LAYOUT))
        return count_in_any_layout(object);
    ASSUME(layout_is_usual());
    return count_quickly(object, at_site_in_usual_layout);
}

uint64_t agent_allocated_into(uint64_t result, const VALUE *object)
{
    agent_allocated(*object);
    return result;
}
