/* What the agent needs from the CPU. */
#pragma once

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
