/*
 * Ruby keeps its frames apart from C's. Two things tie them together: each call of vm_exec() runs
 * the Ruby frames up to one that is marked as its last, and a C method's frame names its function.
 */
#include "agent/native/mixed_stack.h"

#include "agent/core/stacks.h"
#include "agent/core/tables.h"
#include "agent/native/c_frames.h"
#include "agent/native/ruby_frames.h"
#include "agent/ruby/backend.h"
#include "agent/ruby/frames.h"
#include "agent/ruby/gvl.h"
#include "agent/ruby/layout_check.h"
#include "agent/ruby/names.h"

#define MAX_FRAMES 2000
/* Once half of the nodes are used, a new stack keeps this many, and no frames of the VM itself. */
#define FRAMES_WHEN_CROWDED 16
#define IN_INTERPRETER 0x80000000U

struct workspace {
    uint64_t owner;
    uint32_t frames[MAX_FRAMES]; /* innermost first */
};

_Static_assert(sizeof(struct workspace) <= NATIVE_WORKSPACE_SIZE, "the host reserves too little");

struct mixing {
    uint32_t *frames;
    uint32_t count;
    bool is_cut;
    bool is_lost;
    bool is_in_gap; /* the latest Ruby frame had no name */
    struct ruby_frames ruby;
    struct frame_cursor on_machine_stack;
};

/* Ruby may longjmp() out before a workspace is released, so a thread reuses one that it owns. */
static struct workspace *claim_workspace(void)
{
    uint64_t self = arch_thread_pointer();
    for (uint64_t i = 0; i < NATIVE.workspaces.capacity; i++) {
        struct workspace *workspace =
            (struct workspace *)(NATIVE.workspaces.start + i * NATIVE_WORKSPACE_SIZE);
        uint64_t owner = ATOMIC_LOAD(workspace->owner);
        if (owner == self || (!owner && ATOMIC_SWAP_IF(workspace->owner, &owner, self)))
            return workspace;
    }
    return NULL;
}

static void add_frame(struct mixing *mixing, uint32_t frame)
{
    mixing->is_lost |= !(frame & ~IN_INTERPRETER);
    if (mixing->count < MAX_FRAMES && !mixing->is_cut)
        mixing->frames[mixing->count++] = frame;
    else
        mixing->is_cut = true;
}

static void add_gap(struct mixing *mixing)
{
    add_frame(mixing, intern_frame(&(struct agent_frame){.flags = FRAME_TRUNCATED}));
}

static bool has_ruby_frame(const struct mixing *mixing)
{
    return mixing->ruby.next < mixing->ruby.end && !mixing->is_cut;
}

/* One gap stands for a run of frames that have no name. */
static void add_ruby_frame(struct mixing *mixing)
{
    uint32_t frame = ruby_frames_take(&mixing->ruby);
    if (frame == FRAME_HIDDEN)
        return;
    if (frame != FRAME_UNKNOWN)
        add_frame(mixing, frame);
    else if (!mixing->is_in_gap)
        add_gap(mixing);
    mixing->is_in_gap = frame == FRAME_UNKNOWN;
}

/* A VM that keeps its frames inside C frames shows their order by their addresses. */
static void add_ruby_frames_below(struct mixing *mixing, uint64_t stack_address)
{
    uint32_t frame;
    while (!mixing->is_cut &&
           BACKEND(take_frame_below, &mixing->on_machine_stack, stack_address, &frame))
        add_frame(mixing, frame);
}

/* Where Ruby's frames cannot be read, its API still knows the nearest line. */
static void end_with_line_from_api(struct mixing *mixing)
{
    const char *file = may_call_ruby() ? current_file() : NULL;
    if (!file)
        return;
    struct agent_frame site = {.file = intern_text(file), .line = current_line()};
    add_frame(mixing, site.file ? intern_frame(&site) : 0);
    mixing->is_cut = true;
}

static void add_run_of_ruby_frames(struct mixing *mixing)
{
    if (control.learned.frame_access == ACCESS_API)
        end_with_line_from_api(mixing);
    for (bool ended = false; !ended && has_ruby_frame(mixing); add_ruby_frame(mixing))
        ended = frame_ends_vm_loop(mixing->ruby.next);
}

/* A C method that made a tail call has no C frame, so it is added along with the next method. */
static void add_methods_up_to(struct mixing *mixing, uint64_t function)
{
    if (!function || !has_ruby_frame(mixing))
        return;
    for (uint64_t frame = mixing->ruby.next; frame < mixing->ruby.end && !is_ruby_frame(frame);
         frame += VM.layout.frame_size) {
        if (!ruby_frame_calls(&mixing->ruby, frame, function))
            continue;
        while (mixing->ruby.next <= frame)
            add_ruby_frame(mixing);
        return;
    }
}

static NOINLINE bool add_c_frames(struct mixing *mixing)
{
    struct c_walk walk;
    struct c_frame frame;
    struct unwind_frame here = {.fp_known = true, .interrupted = true};
    arch_current_frame(&here.pc, &here.sp, &here.fp);
    c_walk_begin(&walk, &here);
    while (!mixing->is_cut && c_walk_next(&walk, &frame)) {
        if (memory_range_has(control.native.vm_loop, frame.address))
            add_run_of_ruby_frames(mixing);
        bool in_interpreter = frame.address >= VM.image_start && frame.address < VM.image_end;
        if (in_interpreter)
            add_ruby_frames_below(mixing, walk.next.sp);
        add_frame(mixing, frame.index | (in_interpreter ? IN_INTERPRETER : 0));
        add_methods_up_to(mixing, frame.function);
        /* If vm_exec() was not found, all Ruby frames go where the VM last called other code. */
        if (!control.native.vm_loop.size && in_interpreter && mixing->count > 1 &&
            !(mixing->frames[mixing->count - 2] & IN_INTERPRETER)) {
            while (has_ruby_frame(mixing))
                add_ruby_frame(mixing);
        }
    }
    return walk.result != UNWIND_LOST;
}

/* A thread that is starting or ending has no frames yet, which would look like wrong offsets. */
static COLD bool is_inside_vm_loop(void)
{
    struct c_walk walk;
    struct c_frame frame;
    struct unwind_frame here = {.fp_known = true, .interrupted = true};
    arch_current_frame(&here.pc, &here.sp, &here.fp);
    c_walk_begin(&walk, &here);
    for (int depth = 0; depth < MAX_FRAMES && c_walk_next(&walk, &frame); depth++) {
        if (memory_range_has(control.native.vm_loop, frame.address))
            return true;
    }
    return false;
}

/* The offsets are usually checked at allocations, but a loop that leaks may allocate no object. */
static uint64_t proved_context(void)
{
    if (!control.learned.checks_passed && control.learned.frame_access == ACCESS_CHECKING &&
        control.native.vm_loop.size && is_inside_vm_loop() && may_call_ruby())
        layout_check();
    return running_context();
}

void mixed_stack_name_ahead(void)
{
    ruby_frames_name_ahead(proved_context());
}

static void keep_innermost(struct mixing *mixing)
{
    uint32_t kept = 0;
    for (uint32_t i = 0; i < mixing->count; i++) {
        if (mixing->frames[i] & IN_INTERPRETER)
            continue;
        if (kept == FRAMES_WHEN_CROWDED)
            mixing->is_cut = true;
        else
            mixing->frames[kept++] = mixing->frames[i];
    }
    mixing->count = kept;
}

static uint32_t intern_stack(struct mixing *mixing)
{
    if (mixing->is_lost)
        return STACK_LOST;
    if (shared()->used[TABLE_NODES] > GEOMETRY.tables[TABLE_NODES].capacity / 2) {
        keep_innermost(mixing);
    }
    uint32_t node = mixing->is_cut ? truncation_node() : 0;
    for (uint32_t i = mixing->count; i-- > 0;) {
        node = intern_node(node, mixing->frames[i] & ~IN_INTERPRETER);
        if (!node)
            return STACK_LOST;
    }
    return node ? node : STACK_EMPTY;
}

uint32_t mixed_stack_take(uint32_t *frame_count)
{
    struct workspace *workspace = claim_workspace();
    if (!workspace)
        return STACK_LOST;
    struct mixing mixing = {.frames = workspace->frames};
    mixing.ruby = ruby_frames_begin(proved_context());
    bool has_ruby_frames = has_ruby_frame(&mixing);
    /* If unwinding fails past the outermost Ruby frame, only a thread's start is lost: no gap. */
    if (!add_c_frames(&mixing) && (!has_ruby_frames || has_ruby_frame(&mixing)))
        add_gap(&mixing);
    while (has_ruby_frame(&mixing))
        add_ruby_frame(&mixing);
    add_ruby_frames_below(&mixing, UINT64_MAX);
    ruby_frames_finish(&mixing.ruby);
    *frame_count = mixing.count;
    uint32_t stack = intern_stack(&mixing);
    /* A reset may have emptied the workspace meanwhile, and another thread taken it. */
    uint64_t self = arch_thread_pointer();
    ATOMIC_SWAP_IF(workspace->owner, &self, 0);
    return stack;
}
