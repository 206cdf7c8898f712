/* What the agent needs from the CPU. */
#pragma once

#include <asm/unistd.h>
#include <stdbool.h>
#include <stdint.h>

static inline uint64_t arch_thread_word(uint64_t offset)
{
    uint64_t word;
    __asm__ volatile("mov %%fs:(%1), %0" : "=r"(word) : "r"(offset));
    return word;
}

static inline uint64_t arch_thread_pointer(void)
{
    return arch_thread_word(0);
}

static inline __attribute__((always_inline)) uint64_t arch_stack_pointer(void)
{
    uint64_t pointer;
    __asm__ volatile("mov %%rsp, %0" : "=r"(pointer));
    return pointer;
}

/* Stops for the tracer. Only for code that runs in a copy. */
static inline void arch_trap(void)
{
    __asm__ volatile("int3" ::: "memory");
}

/*
 * rt_sigprocmask() copies in its eight bytes before it rejects an invalid operation, so it tests an
 * address and changes nothing. Ruby calls it all the time, so a seccomp filter has to allow it.
 */
static inline bool arch_can_read(uint64_t address)
{
    enum {
        RT_SIGPROCMASK = 14,
        INVALID_OPERATION = -1,
        INVALID_ARGUMENT = -22
    };
    register uint64_t size __asm__("r10") = 8;
    int64_t result = RT_SIGPROCMASK;
    __asm__ volatile("syscall"
                     : "+a"(result)
                     : "D"((int64_t)INVALID_OPERATION), "S"(address), "d"(0L), "r"(size)
                     : "rcx", "r11", "memory");
    return result == INVALID_ARGUMENT;
}

/* Unlike libc's, it leaves errno alone: an error is its negative number. */
static inline int64_t arch_system_call_4(int64_t number, uint64_t first, uint64_t second,
                                         uint64_t third, uint64_t fourth)
{
    register uint64_t last __asm__("r10") = fourth;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(first), "S"(second), "d"(third), "r"(last)
                     : "rcx", "r11", "memory");
    return number;
}

static inline int64_t arch_system_call(int64_t number, uint64_t first, uint64_t second,
                                       uint64_t third)
{
    return arch_system_call_4(number, first, second, third, 0);
}

/* Where the calling function is, as unwinding starts from it. */
static inline __attribute__((always_inline)) void arch_current_frame(uint64_t *pc, uint64_t *sp,
                                                                     uint64_t *fp)
{
    __asm__ volatile("lea 0(%%rip), %0\n\tmov %%rsp, %1\n\tmov %%rbp, %2"
                     : "=a"(*pc), "=c"(*sp), "=d"(*fp));
}

/* The stack frame of a call that came through an import stub. agent_imports.S lays it out. */
struct hooked_call {
    uint64_t arguments[6];
    uint64_t vector_count; /* of a variadic call */
    const struct binding *binding;
    uint64_t result;
    bool made;
    uint64_t padding;
    uint64_t return_address;
    uint64_t stack_arguments[4];
};

static inline uint64_t arch_argument(const struct hooked_call *call, unsigned index)
{
    return index < 6 ? call->arguments[index] : call->stack_arguments[index - 6];
}

/* Calls the binding's target with all those arguments. */
__attribute__((visibility("hidden"))) uint64_t arch_forward_call(const struct hooked_call *call);
