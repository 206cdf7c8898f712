#include "process/signal_frames.h"

/* A handler's frame is on the stack that it runs on, and handlers do not go this deep. */
#define STACK_SEARCHED 65536U
#define STACKS_FOLLOWED 4

static void search_stack(const struct hold *hold, uint64_t sp, GArray *frames)
{
    static uint64_t stack[STACK_SEARCHED / sizeof(uint64_t)];
    ssize_t size = pread(hold->process->memory_fd, stack, sizeof(stack), (off_t)(sp & ~7ULL));
    if (size > 0)
        signal_frames_find(stack, (size_t)size / sizeof(*stack), frames);
}

static void collect_frames(const struct hold *hold, const struct held_thread *thread)
{
    g_autoptr(GArray) frames = g_array_new(FALSE, FALSE, sizeof(struct signal_frame));
    uint64_t sp = registers_sp(&thread->registers);
    search_stack(hold, sp, frames);
    int followed = 0;
    for (guint i = 0; i < frames->len; i++) {
        struct signal_frame frame = g_array_index(frames, struct signal_frame, i);
        /*
         * Frames of handlers that returned long ago litter a stack. A running handler has its
         * signal blocked, unless it asked for SA_NODEFER; such a one gets a few attempts to return.
         */
        if (frame.blocked == thread->blocked && hold->attempt >= CAUTIOUS_ATTEMPTS)
            continue;
        g_array_append_val(hold->signal_frames, frame);
        /* A handler on an alternate stack may have interrupted another. */
        if (frame.sp - sp >= STACK_SEARCHED && followed++ < STACKS_FOLLOWED)
            search_stack(hold, frame.sp, frames);
    }
}

bool hold_handler_returns_to(struct hold *hold, uint64_t start, uint64_t end)
{
    if (!hold->signal_frames) {
        hold->signal_frames = g_array_new(FALSE, FALSE, sizeof(struct signal_frame));
        for (guint i = 0; i < hold->threads->len; i++)
            collect_frames(hold, &g_array_index(hold->threads, struct held_thread, i));
    }
    for (guint i = 0; i < hold->signal_frames->len; i++) {
        uint64_t pc = g_array_index(hold->signal_frames, struct signal_frame, i).pc;
        if (pc >= start && pc < end)
            return true;
    }
    return false;
}

bool hold_will_run(struct hold *hold, uint64_t start, uint64_t end)
{
    for (guint i = 0; i < hold->threads->len; i++) {
        uint64_t pc = registers_pc(&g_array_index(hold->threads, struct held_thread, i).registers);
        if (pc >= start && pc < end)
            return true;
    }
    return hold_handler_returns_to(hold, start, end);
}
