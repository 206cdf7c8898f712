/*
 * Records stores into holders; abi/stores.h has the tables. One store can pass several hooks, and
 * so can an overwrite, so each line is credited with the change in the holder's length.
 */
#include "agent/core/stores.h"

#include "agent/core/cache.h"
#include "agent/core/chain.h"
#include "agent/core/entries.h"
#include "agent/core/lanes.h"
#include "agent/core/shadow.h"
#include "agent/core/stacks.h"
#include "agent/core/tables.h"
#include "agent/ruby/frames.h"
#include "agent/ruby/gvl.h"
#include "agent/ruby/layout_check.h"

#define STORES (GEOMETRY.stores)
#define STACK_INTERVAL 1024

struct store {
    VALUE holder;
    uint32_t row;
    VALUE value; /* or 0 */
    bool is_barrier;
};

static struct store_holder *holder_at(uint32_t index)
{
    return (struct store_holder *)STORES.holders.start + (index & (STORES.holders.capacity - 1));
}

static struct store_site *site_at(uint32_t index)
{
    return (struct store_site *)STORES.sites.start + (index & (STORES.sites.capacity - 1));
}

static struct chain holders_at(VALUE address)
{
    return chain_open(CHAINED_TABLE(STORES.holders, STORES.holder_buckets, struct store_holder),
                      hash_mix(address));
}

static uint32_t find_holder(VALUE address, uint32_t row)
{
    struct chain chain = holders_at(address);
    for (const struct store_holder *holder; (holder = chain_next(&chain));) {
        if (holder->address == address && holder->row == row && !holder->moved_to)
            return chain.index;
    }
    return 0;
}

static uint32_t add_holder(struct store_holder holder)
{
    struct chain chain = holders_at(holder.address);
    uint32_t index = take_budgeted(&shared()->stores.holders, 1, (uint32_t)STORES.holders.capacity,
                                   sizeof(holder), PRIORITY_EXACT);
    if (!index)
        return 0;
    *holder_at(index) = holder;
    return chain_add(&chain, index);
}

static uint32_t intern_site(uint32_t holder, uint32_t frame, bool line_is_stale)
{
    struct chain chain =
        chain_open(CHAINED_TABLE(STORES.sites, STORES.site_buckets, struct store_site),
                   hash_mix((uint64_t)holder << 32 | frame));
    for (const struct store_site *site; (site = chain_next(&chain));) {
        if (site->holder == holder && site->frame == frame && site->line_is_stale == line_is_stale)
            return chain.index;
    }
    uint32_t index = take_budgeted(&shared()->stores.sites, 1, (uint32_t)STORES.sites.capacity,
                                   sizeof(struct store_site), PRIORITY_EXACT);
    if (!index)
        return 0;
    *site_at(index) =
        (struct store_site){.holder = holder, .frame = frame, .line_is_stale = line_is_stale};
    return chain_add(&chain, index);
}

void stores_follow_move(VALUE from, uint32_t row, VALUE to)
{
    struct chain chain = holders_at(to);
    for (struct store_holder *dead; (dead = chain_next(&chain));) {
        if (dead->address == to && !dead->moved_to)
            dead->moved_to = STORE_HOLDER_DEAD;
    }
    uint32_t index = find_holder(from, row);
    if (!index)
        return;
    struct store_holder moved = *holder_at(index);
    moved.address = to;
    uint32_t successor = add_holder(moved);
    holder_at(index)->moved_to = successor ? successor : STORE_HOLDER_DEAD;
}

static uint64_t length_of(VALUE object)
{
    if (object_type(object) == T_HASH)
        return VM.api.hash_size ? (uint64_t)fixnum_value(RUBY(VALUE, hash_size, VALUE)(object)) : 0;
    return sequence_length(&VM.objects, object);
}

/* A Hash's write barrier comes after the insertion. Every other hook comes before the change. */
static void credit_growth(struct store_holder *holder, uint32_t site, const struct store *store,
                          uint64_t length)
{
    bool comes_after = store->is_barrier && object_type(store->holder) == T_HASH;
    uint32_t cause = holder->pending_site ? holder->pending_site : comes_after ? site : 0;
    if (cause && length > holder->length)
        site_at(cause)->added += length - holder->length;
    holder->length = length;
    holder->pending_site = comes_after ? 0 : site;
}

/* JIT code sets a variable or a Struct's member without saving its position. */
static bool has_stale_line(uint64_t context, uint64_t frame, const struct store *store)
{
    uint32_t type = object_type(store->holder);
    bool is_variable = store->is_barrier && type != T_ARRAY && type != T_HASH;
    return !frame_has_position(frame) ||
           (is_variable && frame == innermost_frame(context) && frame_is_compiled(frame));
}

static void sample_stack(struct store_site *site, uint32_t lane, uint64_t context)
{
    /* An internal object as the subject asks for the line of the call, not the next one's. */
    uint32_t wipes = ATOMIC_LOAD(control.wipes);
    uint32_t stack = stack_from_frames(lane, context, KIND_ENV);
    if (stack >= STACK_EMPTY || tables_were_emptied(wipes))
        return;
    shared()->stores.stacks_taken++;
    shared()->stores.frames_taken += lane_memory(lane)->stack_depth;
    if (!site->votes)
        site->stack = stack;
    if (site->stack == stack)
        site->votes++;
    else
        site->votes--;
}

static bool count_store(const struct store *store, uint32_t lane, uint64_t context, uint64_t frame)
{
    uint32_t wipes = ATOMIC_LOAD(control.wipes);
    uint64_t length = length_of(store->holder);
    bool line_is_stale = has_stale_line(context, frame, store);
    uint32_t generation = code_generation();
    uint32_t holder = find_holder(store->holder, store->row);
    uint32_t index = holder_at(holder)->last_site;
    if (!holder || line_is_stale || holder_at(holder)->last_pc != frame_pc(frame) ||
        holder_at(holder)->last_generation != generation) {
        uint32_t place = stack_frame_index(lane, frame);
        /* No line is running while a file is parsed, or an extension is set up. */
        if (place == FRAME_HIDDEN)
            return true;
        if (!place || tables_were_emptied(wipes))
            return false;
        if (!holder)
            holder = add_holder((struct store_holder){.row = store->row,
                                                      .address = store->holder,
                                                      .first_length = length,
                                                      .length = length});
        index = holder ? intern_site(holder, place, line_is_stale) : 0;
        if (!index)
            return false;
        holder_at(holder)->last_pc = line_is_stale ? 0 : frame_pc(frame);
        holder_at(holder)->last_site = index;
        holder_at(holder)->last_generation = generation;
    }
    credit_growth(holder_at(holder), index, store, length);

    struct store_site *site = site_at(index);
    uint32_t value_row = is_heap_object(store->value) ? shadow_get(store->value) : 0;
    if (value_row && value_row < GEOMETRY.tables[TABLE_ROWS].capacity) {
        site->value_site = row_at(value_row)->site;
        site->value = store->value;
        site->value_length = (uint32_t)length_of(store->value);
    }
    uint64_t hits = ++site->hits;
    if ((hits & (hits - 1)) == 0 || hits % STACK_INTERVAL == 0)
        sample_stack(site, lane, context);
    return true;
}

static NOINLINE void record_store(const struct store *store)
{
    /* A program that stores only immediates may never allocate, which is where this is done. */
    if (control.learned.frame_access == ACCESS_CHECKING && !store->is_barrier && may_call_ruby())
        layout_check();
    uint64_t context = running_context();
    if (!context || !may_read_objects(context) || during_gc()) {
        shared()->stores.missed += control.learned.frame_access == ACCESS_API;
        return;
    }
    uint64_t frame = nearest_ruby_frame(context);
    if (!frame || frame_is_placeholder(frame) || naming_takes_lock())
        return;
    uint32_t lane = lane_enter(current_ractor(context));
    if (lane != LANE_SHARED && count_store(store, lane, context, frame))
        shared()->stores.hits++;
    else
        shared()->stores.missed++;
    lane_leave(lane);
}

static bool was_young_at_first(VALUE object, uint32_t row)
{
    const uint64_t *marks = (const uint64_t *)STORES.young.start;
    uint64_t mark = young_mark(object, row);
    uint64_t place = young_place(mark, STORES.young.capacity);
    return marks[place] == mark || marks[place ^ 1] == mark;
}

static NOINLINE void consider_slowly(VALUE holder, VALUE value, bool is_barrier)
{
    uint32_t row = shadow_get(holder);
    /* A quiet program may never collect, and a Thread never gets old. */
    if (object_flags(holder) & VM.objects.promoted_flag || (!row && control.sample <= 1) ||
        (control.stores.has_young && was_young_at_first(holder, row)))
        record_store(&(struct store){holder, row, value, is_barrier});
}

/* Most stores fill an object that was just made, and end here. */
static ALWAYS_INLINE void consider(VALUE holder, VALUE value, bool is_barrier)
{
    if (!control.gate || !is_heap_object(holder) ||
        (object_type(holder) == T_IMEMO && object_kind(holder) != VM.objects.fields_kind))
        return;
    if (UNLIKELY(object_flags(holder) & VM.objects.promoted_flag || control.stores.has_young ||
                 !shadow_get(holder)))
        consider_slowly(holder, value, is_barrier);
}

void agent_write_barrier(VALUE holder, VALUE value)
{
    consider(holder, value, true);
}

void agent_appending(VALUE holder)
{
    consider(holder, 0, false);
}

void agent_setting(VALUE holder, uint64_t key, VALUE value)
{
    (void)key;
    consider(holder, value, false);
}
