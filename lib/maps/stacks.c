#include "maps/stacks.h"

#include <sys/syscall.h>

#include "arch.h"
#include "process/tree.h"

#define MAX_GUARD_SIZE (64U << 10)
#define MIN_STACK_SIZE (128U << 10)
/* The part of glibc's descriptor of a thread that follows its list of robust mutexes. */
#define DESCRIPTOR_REST 1024

static bool is_guard_of(const struct mapping *guard, const struct mapping *stack)
{
    return guard->end == stack->start && guard->end - guard->start <= MAX_GUARD_SIZE &&
           !guard->inode && !guard->readable && !stack->inode && stack->writable;
}

static uint64_t start_with_guard(const GArray *maps, const struct mapping *stack)
{
    bool is_first = stack == &g_array_index(maps, struct mapping, 0);
    return !is_first && is_guard_of(stack - 1, stack) ? stack[-1].start : stack->start;
}

/* A thread's robust futex list is in glibc's struct pthread, which is at the top of its stack. */
uint64_t thread_descriptor(pid_t thread)
{
    uint64_t head = 0;
    size_t size;
    return syscall(SYS_get_robust_list, thread, &head, &size) == 0 ? head : 0;
}

static struct region_use thread_use(pid_t thread)
{
    g_autofree char *name = g_strdup_printf("thread %d", thread);
    return (struct region_use){KIND_STACK, g_intern_string(name), (uint32_t)thread};
}

static void claim_thread(const struct process *process, const GArray *maps, pid_t thread,
                         struct claims *claims)
{
    uint64_t descriptor = thread_descriptor(thread), sp, pc;
    const struct mapping *own = maps_find(maps, descriptor);
    /* The first thread's descriptor is apart from its stack, unless another thread forked it. */
    if (own && start_with_guard(maps, own) != own->start)
        claims_add(claims, start_with_guard(maps, own),
                   MIN(own->end, ((descriptor + DESCRIPTOR_REST) | (PAGE_BYTES - 1)) + 1),
                   thread_use(thread));
    /* It may be running a Fiber, or be a thread of another libc. */
    const struct mapping *current =
        thread_waiting_at(process, thread, &sp, &pc) ? maps_find(maps, sp) : NULL;
    if (current && current != own && start_with_guard(maps, current) != current->start)
        claims_add(claims, start_with_guard(maps, current), current->end, thread_use(thread));
}

void stacks_claim_threads(const struct process *process, const GArray *maps, struct claims *claims)
{
    for (guint i = 0; i < maps->len; i++) {
        const struct mapping *mapping = &g_array_index(maps, struct mapping, i);
        if (g_str_equal(mapping->path, "[stack]"))
            claims_add(claims, mapping->start, mapping->end, thread_use(process->pid));
    }
    g_autoptr(GArray) threads = process_threads(process->proc_fd);
    for (guint i = 0; i < threads->len; i++)
        claim_thread(process, maps, g_array_index(threads, pid_t, i), claims);
}

void stacks_claim_spare(const GArray *maps, struct claims *claims)
{
    struct region_use use = {KIND_STACK, g_intern_static_string("Fiber or spare stack"), 0};
    const struct mapping *last = NULL;
    for (guint i = 1; i < maps->len; i++) {
        const struct mapping *stack = &g_array_index(maps, struct mapping, i);
        uint64_t size = stack->end - stack->start;
        if (!is_guard_of(stack - 1, stack) || size < MIN_STACK_SIZE ||
            claims_include(claims, stack[-1].start))
            continue;
        /* A Fiber pool's stacks have one size. The kernel may have merged the last with another. */
        bool is_followed =
            i + 2 < maps->len && stack->end == stack[1].start && is_guard_of(stack + 1, stack + 2);
        if (!is_followed && last == stack - 2 && last->end == stack[-1].start)
            size = MIN(size, last->end - last->start);
        claims_add(claims, stack[-1].start, stack->start + size, use);
        last = stack;
    }
}
