/* What a CPU port provides for making a copy of a process, and for running code in it. */
#pragma once

#include "arch.h"

/* The launcher is a page of this data, and then a page that starts with `launcher_code`. */
struct launcher_data {
    int64_t result;   /* the helper thread writes the copy's pid or a negated errno */
    uint64_t ticks;   /* it counts these down, and then kills the copy */
    uint64_t ptracer; /* unless 0, the copy passes it to prctl(PR_SET_PTRACER), for Yama */
};

#define LAUNCHER_TICK_MS 2

/* It starts with the name that the copy gets. */
extern const uint8_t launcher_code[];
/* Offsets into it. */
extern const struct launcher_layout {
    uint32_t size;
    uint32_t helper;
    uint32_t system_call; /* the trap follows it */
    uint32_t trap;
} launcher_layout;

extern const uint8_t arch_trap_instruction;

/* Whether the stop found the thread blocked in a system call. */
bool registers_is_waiting(const struct registers *registers);
uint64_t registers_trap_address(const struct registers *registers);
/* At the entry to a function: its first or second argument, and a return from it. */
uint64_t registers_argument(const struct registers *registers, bool second);
void registers_return(struct registers *registers, uint64_t word_at_sp);
/* At the entry to a system call. */
struct remote_call registers_pending_call(const struct registers *registers);
void registers_load_call(struct registers *registers, const struct remote_call *call);
void registers_set_result(struct registers *registers, int64_t result);
/*
 * Sets up a call on the thread's own stack, and returns the bytes to write at the new stack
 * pointer. They include the old registers, where a conservative GC finds them.
 */
GBytes *registers_enter_function(struct registers *registers, uint64_t function, uint64_t argument,
                                 uint64_t return_to);

/* The floating-point and vector registers, or NULL. */
GBytes *vector_state_get(pid_t thread);
MUST_CHECK bool vector_state_set(pid_t thread, GBytes *state);
