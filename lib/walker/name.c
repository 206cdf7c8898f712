/* Goes over the objects again for their names. Some of Ruby's functions for that allocate. */
#include "walker/walker.h"

#define OBJECT_SPACE_FLAG_WORDS 16
#define MAX_GLOBAL_LENGTH 200

enum step {
    STEP_STOP_GC,
    STEP_COUNT_PAGES,
    STEP_COUNT_COMPACTIONS,
    STEP_STUDY_FRAMES,
    STEP_NAME_SYMBOLS,
    STEP_LIST_GLOBALS,
    STEP_FIRST_GLOBAL,
};

/*
 * rb_gc_disable() would first finish a GC that is under way. Without rb_gc_disable_no_rest(), the
 * `dont_gc` flag is set directly. It is the bit of the object space that rb_gc_enable() clears.
 */
bool stop_gc(const struct walker *walker)
{
    if (walker->setup.api.gc_disable_no_rest)
        return RUBY_0(walker, gc_disable_no_rest) != 0;
    volatile uint32_t *words = (uint32_t *)walker->setup.object_space;
    /* The first call of rb_gc_enable() clears the flag, wherever it is. */
    uint32_t original[OBJECT_SPACE_FLAG_WORDS];
    for (int i = 0; words && i < OBJECT_SPACE_FLAG_WORDS; i++)
        original[i] = words[i];
    for (int i = 0; words && i < OBJECT_SPACE_FLAG_WORDS; i++) {
        uint32_t before = words[i];
        words[i] = UINT32_MAX;
        RUBY_0(walker, gc_enable);
        uint32_t cleared = ~words[i];
        words[i] = before | cleared;
        if (cleared)
            return (original[i] & cleared) != 0;
    }
    return false;
}

static void send_global(struct walker *walker, uint64_t number)
{
    VALUE string = RUBY(walker, sym2str, RUBY(walker, ary_entry, walker->globals, number));
    uint64_t length = length_of(walker, string);
    const volatile char *bytes = bytes_of(walker, string);
    char name[MAX_GLOBAL_LENGTH];
    if (length < 2 || length >= sizeof(name))
        return;
    for (uint64_t i = 0; i < length; i++)
        name[i] = bytes[i];
    name[length] = '\0';
    /* Special globals, such as $~ and $1, are computed when read, so only plain names are sent. */
    char first = (char)(name[1] | 0x20);
    if ((first >= 'a' && first <= 'z') || name[1] < 0 || (name[1] == '_' && length > 2))
        send_name(walker, text_of_string(walker, TEXT_PLAIN, string),
                  RUBY(walker, gv_get, (VALUE)name));
}

static void take_first_step(struct walker *walker, uint64_t step)
{
    if (step == STEP_STOP_GC) {
        become_main_thread(walker);
        walker->status.gc_was_disabled = stop_gc(walker);
    } else if (step == STEP_COUNT_PAGES) {
        walker->status.heap_pages = gc_stat(walker, "heap_allocated_pages");
        walker->status.gc_count = gc_stat(walker, "count");
        walker->status.last_marked = gc_stat(walker, "heap_marked_slots");
        walker->allocated_before_naming = gc_stat(walker, "total_allocated_objects");
    } else if (step == STEP_COUNT_COMPACTIONS) {
        if (walker->setup.traits.has_compaction_count)
            walker->status.compactions = gc_stat(walker, "compact_count");
    } else if (step == STEP_STUDY_FRAMES) {
        /* A fiber can come before any thread, and needs what a thread's context shows. */
        if (walker->setup.traits.locals_after_fiber)
            find_context(walker, data_of(RUBY_0(walker, thread_main)));
        find_local_count(walker);
    } else if (step == STEP_NAME_SYMBOLS) {
        send_symbol_table(walker);
    } else if (step == STEP_LIST_GLOBALS) {
        walker->globals = RUBY_0(walker, f_global_variables);
    } else {
        send_global(walker, step - STEP_FIRST_GLOBAL);
    }
}

/* Each step is counted before it is taken, so that a crash or an exception skips it. */
static VALUE take_steps(struct walker *walker)
{
    while (!walker->owner &&
           walker->name_step <
               STEP_FIRST_GLOBAL + (walker->globals ? length_of(walker, walker->globals) : 0))
        take_first_step(walker, walker->name_step++);
    while (walker->owner < walker->status.found) {
        walker->status.done = ++walker->owner;
        VALUE object = next_object(walker, &walker->named);
        if (!slot_is_live(object_flags(object)))
            continue;
        send_details(walker, object);
        send_members(walker, object);
        send_locals(walker, object);
    }
    return 0;
}

void walker_name(struct walker *walker)
{
    /* rb_protect() needs the right thread already. */
    if (walker->name_step == STEP_STOP_GC) {
        walker->status.done = 0;
        take_first_step(walker, walker->name_step++);
    }
    for (int raised = 1; raised;)
        RUBY(walker, protect, (VALUE)take_steps, walker, &raised);
}
