/* Counts each new object. agent_allocated() has the fast path, and count_slowly() any case. */
#include "agent/core/cache.h"
#include "agent/core/entries.h"
#include "agent/core/lanes.h"
#include "agent/core/shadow.h"
#include "agent/core/stacks.h"
#include "agent/core/tables.h"
#include "agent/ruby/backend.h"
#include "agent/ruby/frames.h"
#include "agent/ruby/heap_layout.h"
#include "agent/ruby/layout_check.h"
#include "agent/ruby/loading.h"
#include "agent/ruby/names.h"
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

static uint32_t enter_lane(VALUE subject, uint64_t context)
{
    if (context || !VM.has_ractors)
        return lane_enter(current_ractor(context));
    /* The API does not tell Ractors apart. */
    if (VM.ractor_class && subject == word_at(VM.ractor_class))
        shared()->parallel = true;
    return lane_enter(0);
}

/* One pc can stand for a call and for the literal after it; see allocates_at_pc(). */
static ALWAYS_INLINE struct cache_key site_key(uint64_t context, uint64_t frame, VALUE subject)
{
    return (struct cache_key){frame_pc(frame) + (frame == innermost_frame(context)),
                              frame_iseq(frame), subject};
}

/* `frame` is the nearest Ruby frame, or 0 if the position has to come from the API. */
static uint32_t describe_row(uint32_t lane, uint64_t context, uint64_t frame, VALUE subject,
                             uint32_t compiled_file)
{
    struct agent_row row = {.epoch = shared()->window.epoch, .lane = lane};
    struct agent_frame site = {.file = compiled_file};
    const char *file = compiled_file ? NULL : current_file();
    if (file) {
        site.file = intern_text(file);
        site.line = frame ? layout_checked_line(frame, allocates_at_pc(context, frame, subject))
                          : current_line();
        if (!site.file)
            return ROW_DROPPED;
    }
    row.site = intern_frame(&site);
    row.class_name = intern_class_name(subject);
    uint32_t index = row.site && row.class_name ? intern_row(&row) : 0;
    if (!index)
        return ROW_DROPPED;
    return row.class_name & CLASS_ANONYMOUS ? index | ROW_ANONYMOUS : index;
}

/* Returns 0 if there is no room. */
static uint32_t find_row(uint32_t lane, uint64_t context, VALUE subject, bool *missed)
{
    uint64_t frame = context ? nearest_ruby_frame(context) : 0;
    struct cache_key key = {.subject = subject};
    if (frame) {
        key = site_key(context, frame, subject);
    } else if (!context) {
        /* The line goes into the bits above the file name's address, and its rest into `code`. */
        uint64_t line = (uint32_t)current_line();
        key.position = (uint64_t)current_file() ^ line << (ADDRESS_BITS + 1);
        key.code = line >> (63 - ADDRESS_BITS);
    }
    bool cacheable = lane != LANE_SHARED && (!frame || frame_pc(frame));

    uint32_t generation = cache_generation();
    uint32_t row = cacheable ? cache_find(lane, key, generation) : 0;
    struct loading loading = {0};
    if (!row && cacheable && frame)
        loading = loading_at(lane, context, frame);
    if (loading.in_loader) {
        /* No pc gives this position, so the fast path never finds the entry. */
        key.position = loading.file ? (uint64_t)loading.file << 3 | 4 : key.position | 2;
        row = cache_find(lane, key, generation);
    }
    if (row == ROW_DROPPED ? budget_was_raised() : row & ROW_ANONYMOUS && class_is_named(subject))
        row = 0;
    if (!row) {
        row = describe_row(lane, context, frame, subject, loading.file);
        if (cacheable) {
            cache_store(lane, key, generation, row);
            *missed = true;
        }
    }
    return row == ROW_DROPPED ? 0 : row & ~ROW_ANONYMOUS;
}

static ALWAYS_INLINE uint32_t with_stack(uint32_t plain_row, uint32_t lane, uint64_t context,
                                         VALUE subject)
{
    uint32_t stack = STACK_LOST;
    if (lane != LANE_SHARED)
        stack = context ? stack_from_frames(lane, context, subject) : stack_from_api(lane);
    return row_with_stack_or_plain(plain_row, stack);
}

/* Returns the object's entry for the shadow. */
static uint32_t count(uint32_t lane, uint32_t row)
{
    if (!row)
        ATOMIC_ADD(shared()->totals.dropped, 1);
    else if (lane == LANE_SHARED)
        ATOMIC_ADD(row_at(row)->allocated, 1);
    else
        row_at(row)->allocated++;
    return row ? row : SHADOW_DROPPED | shared()->window.epoch;
}

/* The current context if its frames can be read directly, else 0. */
static uint64_t readable_context(void)
{
    struct agent_learned *learned = &control.learned;
    if (learned->frame_access == ACCESS_API ||
        (learned->frame_access == ACCESS_CHECKING && !layout_check())) {
        shared()->layout_rejected = true;
        return 0;
    }
    if (!learned->fast && learned->frame_access == ACCESS_DIRECT && !learned->quiet_thread)
        learned->fast =
            layout_is_usual() && !tracing(TRACER_REQUESTS) ? FAST_USUAL_LAYOUT : FAST_ANY_LAYOUT;
    return current_context();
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

VALUE yarv_allocated(VALUE object)
{
    if (control.learned.quiet_thread == arch_thread_pointer())
        return shadow_set(object, 0);
    bool is_birth = may_be_cache_key(object);
    VALUE subject = subject_of(object);
    VALUE hidden = hide_from_gc(object);

    uint64_t context = readable_context();
    uint32_t wipes = ATOMIC_LOAD(control.wipes);
    uint32_t lane = enter_lane(subject, context);
    if (is_birth)
        cache_note_birth(lane, hide_from_gc(hidden));
    struct lane_events due = lane_advance(lane);
    if (context && lane != LANE_SHARED)
        loading_note_object(lane, context, hide_from_gc(hidden));
    uint32_t shadow = 0;
    if (due.sample || control.sample <= 1) {
        /* A new site also triggers the checks below, since the process may go idle after it. */
        uint32_t row = find_row(lane, context, subject, &due.check);
        if (row && due.sample && control.stacks)
            row = with_stack(row, lane, context, subject);
        if (!tables_were_emptied(wipes))
            shadow = count(lane, row);
    }
    lane_leave(lane);

    if (due.check) {
        if (!control.learned.heap.list)
            heap_layout_learn(hide_from_gc(hidden));
        vm_count_check();
        tracers_tick(false);
    }
    return shadow_set(hide_from_gc(hidden), shadow);
}

static NOINLINE VALUE count_slowly(VALUE object)
{
    /* The stub tested the gate before the allocator, which can run for as long as a GC does. */
    if (!control.gate || (VM.ready_flag && !word_at(VM.ready_flag)))
        return object;
    return BACKEND(allocated, object);
}

/*
 * The application pushes a site's entry and row out of the CPU's caches between visits, and waiting
 * for them is most of memprof's cost. So the next two functions fetch them an allocation ahead.
 * Sites mostly come in the same order as last time.
 */
static ALWAYS_INLINE void expect_successor(const struct cache_entry *entry)
{
    uint32_t *last_site = &scratch()->lanes[0].last_site;
    struct cache_entry *entries = cache_entry(0, 0);
    uint32_t site = (uint32_t)(entry - entries);
    if (*last_site == site)
        return;
    entries[*last_site].successor = site;
    *last_site = site;
    __builtin_prefetch(&entries[entry->successor]);
}

static ALWAYS_INLINE void count_late(uint32_t row)
{
    uint32_t earlier = shared()->lanes[0].uncounted_row;
    shared()->lanes[0].uncounted_row = row;
    __builtin_prefetch(&row_at(row)->allocated);
    if (LIKELY(earlier < GEOMETRY.tables[TABLE_ROWS].capacity))
        row_at(earlier)->allocated++;
}

static NOINLINE VALUE count_with_stack(VALUE object, uint64_t context, uint32_t plain_row)
{
    VALUE subject = subject_of(object);
    VALUE hidden = hide_from_gc(object);
    uint32_t wipes = ATOMIC_LOAD(control.wipes);
    uint32_t row = with_stack(plain_row, 0, context, subject);
    if (UNLIKELY(tables_were_emptied(wipes)))
        return hide_from_gc(hidden);
    count_late(row);
    return shadow_set(hide_from_gc(hidden), row);
}

static ALWAYS_INLINE VALUE count_at_known_site(VALUE object, uint64_t context)
{
    /* Read before any store, after which the compiler no longer knows it to be the usual one. */
    uint32_t smallest_slot = VM.slots.smallest;
    uint64_t frame = nearest_ruby_frame(context);
    if (UNLIKELY(!frame))
        return count_slowly(object);
    struct cache_key key = site_key(context, frame, subject_of(object));
    const struct cache_entry *entry = cache_find_entry(0, key, cache_generation());
    uint32_t row = entry ? entry->value : 0;
    if (UNLIKELY(!row || row & ROW_ANONYMOUS))
        return count_slowly(object);
    expect_successor(entry);
    shared()->lanes[0].seen++;
    if (control.stacks == 1)
        return count_with_stack(object, context, row);
    count_late(row);
    return shadow_set_sized(object, row, smallest_slot);
}

/*
 * The fast path, for the first Ractor's ordinary objects. Every branch ends in a tail call, so an
 * object that is not sampled costs no stack frame. No gate check is needed here: detach zeroes the
 * lane's owner, so the comparison below fails.
 */
static ALWAYS_INLINE VALUE count_quickly(VALUE object, VALUE (*at_site)(VALUE, uint64_t))
{
    uint64_t context = current_context();
    const struct lane *lane = &scratch()->lanes[0];
    uint64_t seen = shared()->lanes[0].seen + 1;
    if (UNLIKELY(lane->owner != current_ractor(context) || seen >= lane->next_event ||
                 may_be_cache_key(object)))
        return count_slowly(object);
    if (control.sample <= 1)
        return at_site(object, context);
    uint32_t smallest_slot = VM.slots.smallest;
    shared()->lanes[0].seen = seen;
    return shadow_set_sized(object, 0, smallest_slot);
}

static NOINLINE VALUE at_site_in_any_layout(VALUE object, uint64_t context)
{
    return count_at_known_site(object, context);
}

static NOINLINE VALUE at_site_in_usual_layout(VALUE object, uint64_t context)
{
    ASSUME(layout_is_usual());
    return count_at_known_site(object, context);
}

/* Requests are traced on this path alone, so that the usual one has nothing to test. */
static NOINLINE VALUE count_in_any_layout(VALUE object)
{
    if (tracing(TRACER_REQUESTS) && control.gate)
        this_thread()->allocated++;
    return control.learned.fast ? count_quickly(object, at_site_in_any_layout)
                                : count_slowly(object);
}

VALUE agent_allocated(VALUE object)
{
    if (UNLIKELY(control.learned.fast != FAST_USUAL_LAYOUT))
        return count_in_any_layout(object);
    ASSUME(layout_is_usual());
    return count_quickly(object, at_site_in_usual_layout);
}

uint64_t agent_allocated_into(uint64_t result, const VALUE *object)
{
    agent_allocated(*object);
    return result;
}
