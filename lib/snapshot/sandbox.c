#include "snapshot/sandbox.h"

#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "process/mappings.h"

bool sandbox_is_shared(const GArray *shared, uint64_t address, uint64_t size)
{
    for (guint i = 0; i < shared->len; i++) {
        const struct mapping *mapping = &g_array_index(shared, struct mapping, i);
        if (address < mapping->end &&
            (address >= mapping->start || mapping->start - address < size))
            return true;
    }
    return false;
}

enum sandbox_ruling sandbox_rule(const struct remote_call *call, const GArray *shared)
{
    const uint64_t *with = call->arguments;
    switch (call->number) {
    case SYS_brk:
    case SYS_munmap:
    case SYS_clock_gettime:
    case SYS_gettimeofday:
    case SYS_getrusage:
    case SYS_getrandom:
    case SYS_getpid:
    case SYS_gettid:
    case SYS_rt_sigprocmask:
    case SYS_rt_sigaction:
    case SYS_rt_sigreturn:
        return SANDBOX_MAKE;
    case SYS_mmap:
        return with[3] & MAP_ANONYMOUS ? SANDBOX_MAKE : SANDBOX_STOP;
    case SYS_mprotect:
    case SYS_mremap:
        return sandbox_is_shared(shared, with[0], with[1]) ? SANDBOX_STOP : SANDBOX_MAKE;
    case SYS_madvise:
        /* Allocators rely on MADV_DONTNEED to zero memory, so it cannot be faked. */
        return with[2] == MADV_DONTNEED ? SANDBOX_MAKE : SANDBOX_FAKE;
    case SYS_futex:
        return (with[1] & FUTEX_CMD_MASK) == FUTEX_WAKE ? SANDBOX_FAKE : SANDBOX_STOP;
    case SYS_prctl:
    case SYS_sched_yield:
        return SANDBOX_FAKE;
    default:
        return SANDBOX_STOP;
    }
}
