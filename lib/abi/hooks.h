/*
 * The kinds of hook on Ruby's own functions. lib/ruby/allocators.c says which function gets which.
 *
 * An entry has the kind, the purpose that `memprof inspect` shows, and the agent's handlers, which
 * agent/core/entries.h declares. One runs before the function, with its arguments. The other runs
 * after it, with its result and its first argument, and returns the result.
 */
#pragma once

#include <stdint.h>

#define FOR_EACH_HOOK(HOOK)                                                                        \
    HOOK(HOOK_RETURNS_OBJECT, "allocation", none, allocated)                                       \
    /* The object is stored through the first argument. */                                         \
    HOOK(HOOK_STORES_OBJECT, "allocation", none, allocated_into)                                   \
    HOOK(HOOK_SIGNAL_ACTION, "compaction", signal_action, none)                                    \
    HOOK(HOOK_LOCATING_OBJECT, "compaction", locating_object, none)                                \
    /* The next three are Ruby 1.8's: before it frees outside a GC, and within one. */             \
    HOOK(HOOK_RECYCLING, "freeing", recycling, none)                                               \
    HOOK(HOOK_MARKING, "freeing", marking, none)                                                   \
    HOOK(HOOK_COLLECTING, "gc", collecting, collected)                                             \
    /* Ruby 2.6 to 3.2 ask it for a small buffer before they ask malloc(). */                      \
    HOOK(HOOK_TRANSIENT_HEAP, "buffers", transient_request, none)                                  \
    /* After the at_exit blocks, and before the VM frees what it still holds. */                   \
    HOOK(HOOK_VM_EXITING, "exit", vm_exiting, none)                                                \
    /* The next three take a holder first. Only `memprof leaks` puts them in, behind their own     \
     * gate. */                                                                                    \
    HOOK(HOOK_WRITE_BARRIER, "store", write_barrier, none)                                         \
    HOOK(HOOK_APPENDING, "store", appending, none)                                                 \
    HOOK(HOOK_SETTING, "store", setting, none)                                                     \
    /* The last two run in a forked child, whose gate is closed: as Ruby goes on, and at exec. */  \
    HOOK(HOOK_FORKED, "fork", forked, none)                                                        \
    HOOK(HOOK_EXECUTING, "exec", executing, none)

#define HOOK_KIND(kind, purpose, before, after) kind,
enum hook_kind {
    FOR_EACH_HOOK(HOOK_KIND) HOOK_KIND_COUNT
};

/* The agent's code starts with these offsets into itself. A missing handler has 0. */
struct agent_entries {
    uint32_t unwind_header; /* of the agent's own unwind tables */
    uint32_t slot_reused;   /* see stub_sampling_objects() */
    struct {
        uint32_t before;
        uint32_t after;
    } handlers[HOOK_KIND_COUNT];
};

static inline const char *hook_purpose(enum hook_kind kind)
{
#define HOOK_PURPOSE(kind, purpose, before, after) [kind] = (purpose),
    static const char *const purposes[] = {FOR_EACH_HOOK(HOOK_PURPOSE)};
    return purposes[kind];
}
