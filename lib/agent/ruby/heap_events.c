/*
 * The two moments at which the agent walks the heap itself: when the GC has moved objects, and when
 * the VM is about to free them all. These hooks save only the general registers, so they call
 * nothing outside the agent. Ruby 1.8's back end may, since its hook is on a function that is
 * called from another source file, whose callers expect no other register to survive.
 */
#include "agent/core/cache.h"
#include "agent/core/entries.h"
#include "agent/core/shadow.h"
#include "agent/core/stores.h"
#include "agent/core/tables.h"
#include "agent/ruby/backend.h"
#include "agent/ruby/exit_wait.h"
#include "agent/ruby/gvl.h"
#include "agent/ruby/heap_layout.h"
#include "freestanding/ruby/counting.h"

/* Calls `visit` for each slot whose flags are wanted, and returns how many those were. */
static ALWAYS_INLINE uint64_t visit_slots(bool (*is_wanted)(uint64_t flags),
                                          void (*visit)(void *context, VALUE slot), void *context)
{
    const struct heap_layout *layout = &control.learned.heap;
    struct memory_reader memory = own_memory_reader();
    uint64_t page_count;
    const uint64_t *headers = (const uint64_t *)heap_page_array(&memory, layout, &page_count);
    uint64_t visited = 0;
    for (uint64_t i = 0; i < page_count; i++) {
        struct heap_page page;
        if (!heap_page_decode(layout, (const uint64_t *)headers[i], &page))
            continue;
        for (uint64_t k = 0, slot = page.start; k < page.slot_count; k++, slot += page.slot_size) {
            if (is_wanted(object_flags(slot))) {
                visit(context, slot);
                visited++;
            }
        }
    }
    return visited;
}

void yarv_visit_objects(void (*visit)(void *context, VALUE object), void *context)
{
    visit_slots(slot_is_live, visit, context);
}

/*
 * Copies a moved object's shadow entry to its new slot. An empty entry is copied too, to erase the
 * one of the slot's last object. The old entry stays, since Ruby can undo a move.
 */
static void follow_move(__attribute__((unused)) void *context, VALUE slot)
{
    uint32_t row = shadow_get(slot);
    VALUE destination = word_at(slot + VM.moved_destination);
    shadow_set(destination, row);
    if (control.stores.gate)
        stores_follow_move(slot, row, destination);
}

static uint64_t follow_moves(void)
{
    cache_flush();
    /* Some versions count each move as an allocation. */
    scratch()->has_baseline = false;
    shared()->move_sequence |= 1;
    uint64_t moved = control.learned.heap.list ? visit_slots(slot_is_moved, follow_move, NULL) : 0;
    ATOMIC_ADD(shared()->move_sequence, 1);
    return moved;
}

static bool is_static_variable(uint64_t address)
{
    return address >= VM.image_start && address < VM.image_end;
}

/*
 * From 3.0 on, pages are locked while objects move, behind a handler for SIGBUS. Ruby keeps the old
 * handler in a static variable, and puts it back once all pages are unlocked and each old slot
 * still says where its object went. The handler swaps them too, but always with a variable on its
 * stack.
 */
void agent_signal_action(int signal, uint64_t action, uint64_t old_action)
{
    enum {
        SIGNAL_BUS = 7
    };
    if (!control.gate || signal != SIGNAL_BUS)
        return;
    if (is_static_variable(old_action)) {
        gvl_note_compaction(true);
        shared()->move_sequence |= 1;
    } else if (is_static_variable(action) && !old_action) {
        gvl_note_compaction(false);
        follow_moves();
    }
}

/* Ruby 2.7 locks no pages. Its first call of rb_gc_location() comes once all objects have moved. */
void agent_locating_object(VALUE object)
{
    if (!control.gate)
        return;
    struct agent_scratch *state = scratch();
    uint64_t compaction = gc_count_address() ? word_at(gc_count_address()) + 1 : 0;
    /* An extension can ask earlier in the same GC, when nothing has moved yet. */
    if (compaction && compaction == state->last_compaction &&
        (state->moves_followed || !is_heap_object(object) || object_type(object) != T_MOVED))
        return;
    state->last_compaction = compaction;
    state->moves_followed = follow_moves() > 0;
}

static void count_at_exit(void *context, VALUE object)
{
    uint32_t row = shadow_get(object);
    /* Row 0 is otherwise unused, so it counts the objects that have none. */
    if (row == (SHADOW_DROPPED | shared()->window.epoch))
        row = 0;
    else if (!row || row >= GEOMETRY.tables[TABLE_ROWS].capacity)
        return;
    const struct heap_layout *layout = &control.learned.heap;
    struct counted_slot slot = {
        .address = object, .size = VM.objects.slots.smallest, .words = (const uint64_t *)object};
    if (layout->page_size)
        slot.header = (const uint64_t *)word_at(object & ~(uint64_t)(layout->page_size - 1));
    if (slot.header && layout->sized_slots)
        slot.size = (uint16_t)slot.header[0];
    count_object(context, &slot, (struct row_count *)GEOMETRY.exit_counts + row);
}

void agent_vm_exiting(void)
{
    if (!control.gate)
        return;
    tracers_tick(true);
    exit_wait();
    if (!control.learned.heap.list || shared()->counted_at_exit)
        return;
    uint64_t readable_page = 0;
    struct object_counter counter;
    object_counter_init(&counter, &VM, &control.learned.heap, careful_reader(&readable_page));
    BACKEND(visit_objects, count_at_exit, &counter);
    ATOMIC_STORE(shared()->counted_at_exit, EXIT_COUNT_MADE |
                                                (counter.has_bytes ? EXIT_COUNT_HAS_BYTES : 0) |
                                                (counter.has_ages ? EXIT_COUNT_HAS_AGES : 0));
}
