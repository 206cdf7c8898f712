/*
 * Has Ruby's own GC mark the copy's heap, so that the host can compare its count with the walk's.
 * The count of an earlier GC would prove nothing, since the program may have dropped much since.
 */
#include "agent_arch.h"
#include "walker/walker.h"

#define RUBY_INTERNAL_EVENT_GC_START 0x400000 /* ruby/internal/event.h */
#define RUBY_INTERNAL_EVENT_GC_END_MARK 0x800000

/* The GC marks a hook's data, so the walker's address goes there as a Fixnum. */
static struct walker *walker_of(VALUE data)
{
    return (struct walker *)(data - 1);
}

static void on_start(uint32_t event, VALUE data)
{
    (void)event;
    struct walker *walker = walker_of(data);
    walker->gc_started = true;
}

/* The host ends the copy at this trap. A sweep would only run free functions and dirty pages. */
static void on_end_of_marking(uint32_t event, VALUE data)
{
    (void)event;
    struct walker *walker = walker_of(data);
    /* An incremental GC that was under way is finished first, and it keeps some garbage. */
    if (!walker->gc_started)
        return;
    uint64_t marked = gc_stat(walker, "heap_marked_slots");
    /* Ruby caches some of the Strings that it made for names, and those came after the walk. */
    if (marked > walker->allocated_by_naming)
        walker->status.kept = marked - walker->allocated_by_naming;
    arch_trap();
}

void walker_check(struct walker *walker)
{
    if (walker->setup.context_variable)
        *(VALUE *)walker->setup.context_variable = walker->walking_context;
    stop_gc(walker);
    /* A GC takes time and memory, so it runs only if the last one kept more than was reached. */
    if (!walk_falls_short(walker->status.found, gc_stat(walker, "heap_marked_slots")))
        return;
    if (walker->allocated_before_naming)
        walker->allocated_by_naming =
            gc_stat(walker, "total_allocated_objects") - walker->allocated_before_naming;
    VALUE data = (VALUE)walker + 1;
    RUBY(walker, add_event_hook, (VALUE)on_start, RUBY_INTERNAL_EVENT_GC_START, data);
    RUBY(walker, add_event_hook, (VALUE)on_end_of_marking, RUBY_INTERNAL_EVENT_GC_END_MARK, data);
    RUBY_0(walker, gc_enable);
    RUBY_0(walker, gc);
}
