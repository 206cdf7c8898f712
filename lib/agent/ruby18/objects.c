/*
 * rb_newobj() returns a blank slot, and its caller sets the class. So each object waits as the
 * newborn, and is counted when the next one is made or before anything could free it.
 */
#include "agent/core/cache.h"
#include "agent/core/entries.h"
#include "agent/core/lanes.h"
#include "agent/core/shadow.h"
#include "agent/core/tables.h"
#include "agent/ruby/names.h"
#include "agent/ruby/vm_count.h"
#include "agent/ruby18/ruby18.h"
#include "agent/tracers/tracer.h"

_Static_assert(sizeof(struct agent_scratch) + sizeof(struct agent_newborn) <= AGENT_SCRATCH_SIZE,
               "the host reserves too little");

/* The agent follows only this private newborn. The one in shared memory is the host's copy. */
static struct agent_newborn *own_newborn(void)
{
    return (struct agent_newborn *)(scratch() + 1);
}

static uint32_t find_row(uint32_t site, VALUE subject)
{
    struct cache_key key = {.position = site, .subject = subject};
    uint32_t generation = cache_generation();
    uint32_t index = cache_find(0, key, generation);
    if (index && !(index & ROW_ANONYMOUS && class_is_named(subject)))
        return index & ~ROW_ANONYMOUS;

    struct agent_row row = {
        .site = site, .class_name = intern_class_name(subject), .epoch = shared()->window.epoch};
    index = row.class_name ? intern_row(&row) : 0;
    if (index)
        cache_store_site(0, key, generation,
                         row.class_name & CLASS_ANONYMOUS ? index | ROW_ANONYMOUS : index);
    return index;
}

static VALUE count_dropped(VALUE object)
{
    shared()->totals.dropped++;
    return shadow_set(object, SHADOW_DROPPED | shared()->window.epoch);
}

static void count_newborn(void)
{
    struct agent_newborn newborn = *own_newborn();
    own_newborn()->object = 0;
    ATOMIC_STORE(shared()->newborn.object, 0);
    if (!newborn.object || row_at(newborn.row)->epoch != shared()->window.epoch)
        return;
    const struct ruby18_slot *slot = slot_at(newborn.object);
    uint32_t wipes = ATOMIC_LOAD(control.wipes);
    uint32_t plain = find_row(row_at(newborn.row)->site,
                              ruby18_has_class(slot) ? slot->klass : ruby18_type(slot));
    if (tables_were_emptied(wipes))
        return;
    if (!plain) {
        count_dropped(newborn.object);
        return;
    }
    uint32_t row =
        newborn.stack ? row_with_stack_or_plain(plain, newborn.stack, newborn.is_thinned) : plain;
    sums_at(row)->allocated++;
    shadow_set(newborn.object, row);
}

VALUE ruby18_allocated(VALUE object)
{
    control.learned.heap.backend = BACKEND_RUBY18;
    control.learned.heap.block_count = RUBY18.block_count;
    ATOMIC_STORE(control.learned.heap.list, RUBY18.blocks);
    count_newborn();
    struct lane_events due = lane_advance(lane_enter(ONLY_RACTOR));
    vm_count_check();
    if (due.check) {
        scratch()->only_thread = arch_thread_pointer();
        tracers_tick(false);
    }
    if (!due.sample && control.sample > 1)
        return shadow_set(object, 0);

    struct agent_newborn *newborn = own_newborn();
    uint32_t wipes = ATOMIC_LOAD(control.wipes);
    uint32_t site = ruby18_site();
    newborn->row = site ? find_row(site, T18_BEING_MADE) : 0;
    newborn->stack = due.sample && control.stacks ? ruby18_stack() : 0;
    newborn->is_thinned = due.is_thinned;
    if (tables_were_emptied(wipes))
        return object;
    if (!newborn->row)
        return count_dropped(object);
    newborn->object = object;
    shared()->newborn.row = newborn->row;
    shared()->newborn.stack = newborn->stack;
    ATOMIC_STORE(shared()->newborn.object, object);
    return shadow_set(object, newborn->row);
}

void agent_recycling(VALUE object)
{
    if (control.gate && object == own_newborn()->object)
        count_newborn();
}

/* The sweep that follows frees classes and the names of files, whose addresses are cached. */
void agent_marking(void)
{
    if (!control.gate)
        return;
    count_newborn();
    cache_flush();
    scratch()->markings++;
}

/* Gives NULL after the last. */
static const struct ruby18_block *block_at(uint32_t index)
{
    if (!RUBY18.blocks || index >= *(const uint32_t *)RUBY18.block_count)
        return NULL;
    uint64_t array = word_at(RUBY18.blocks);
    uint64_t stride = ruby18_block_stride((const struct ruby18_block *)array,
                                          word_at(array + sizeof(struct ruby18_block)));
    const struct ruby18_block *block = (const struct ruby18_block *)(array + index * stride);
    return ruby18_block_is_sound(block) ? block : NULL;
}

bool ruby18_is_in_heap(VALUE object)
{
    const struct ruby18_block *block;
    for (uint32_t i = 0; (block = block_at(i)); i++) {
        if (object - block->start < block->slot_count * sizeof(struct ruby18_slot))
            return object % sizeof(struct ruby18_slot) == 0;
    }
    return false;
}

void ruby18_visit_objects(void (*visit)(void *context, VALUE object), void *context)
{
    count_newborn();
    const struct ruby18_block *block;
    for (uint32_t i = 0; (block = block_at(i)); i++) {
        const struct ruby18_slot *slots = slot_at(block->start);
        for (const struct ruby18_slot *slot = slots; slot < slots + block->slot_count; slot++) {
            if (ruby18_is_live(slot->flags))
                visit(context, (VALUE)slot);
        }
    }
}
