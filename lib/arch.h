/* What a CPU port provides to the host. Its port.h lists the rest, with a checklist. */
#pragma once

#include <sys/types.h>

#include "abi/vm.h"
#include "debuginfo/elf_image.h"
#include "port.h"

/* Registers of a thread in a ptrace stop. */

struct registers {
    uint64_t words[27];
};

MUST_CHECK bool registers_get(pid_t thread, struct registers *registers);
MUST_CHECK bool registers_set(pid_t thread, const struct registers *registers);
uint64_t registers_pc(const struct registers *registers);
void registers_set_pc(struct registers *registers, uint64_t pc);
uint64_t registers_sp(const struct registers *registers);
uint64_t registers_fp(const struct registers *registers);
int64_t registers_call_result(const struct registers *registers);
bool registers_in_system_call(const struct registers *registers);
/* A stop makes a few calls fail with EINTR. Has one restart, if it has no timeout to restart. */
bool registers_resume_endless_wait(struct registers *registers);

/* What a signal handler's frame says about the code that it interrupted. */
struct signal_frame {
    uint64_t pc;
    uint64_t sp;
    uint64_t blocked;
};

/* Appends all that looks like one in a copy of a stack. */
void signal_frames_find(const uint64_t *stack, size_t words, GArray *frames);

/* System calls made by a thread of the target. */

extern const uint32_t arch_audit_id; /* as a seccomp filter sees it */

struct remote_call {
    const char *name;
    long number;
    uint64_t arguments[6];
    bool may_fail;
    bool needs_host; /* it is left out if memprof dies before the calls before it are done */
    bool keeps_result;
    uint8_t kept_result_in;   /* a bit for each argument that takes the result kept last */
    uint64_t child_starts_at; /* for a clone: where the new thread goes */
};

#define REMOTE_CALL(call, ...)                                                                     \
    {                                                                                              \
        .name = #call, .number = SYS_##call, .arguments = { __VA_ARGS__ }                          \
    }

/*
 * Code that makes the calls, then restores `blocked` and `resume` by itself, restarting the call
 * that the thread was in. It uses no stack and can run at any address. A call that needs the host
 * is made only if it is among the first `approved`, which moves no instruction.
 */
GBytes *routine_assemble(const struct remote_call *calls, size_t count, size_t approved,
                         const struct registers *resume, uint64_t blocked);
/* The offset in that code of the instruction after the system call for `calls[index]`. */
size_t routine_call_end(const struct remote_call *calls, size_t index);
void registers_enter_routine(struct registers *registers, uint64_t address);
/*
 * For a thread in a system call stop: whether it is entering just this call, with these arguments
 * and by this architecture's numbering.
 */
bool thread_is_entering_call(pid_t thread, const struct registers *registers,
                             const struct remote_call *call);
/* At the entry to a system call: has the thread make this one instead. False at an exit. */
bool registers_replace_call(struct registers *registers, const struct remote_call *call);
/* At the exit from a system call: whether the kernel will make the thread enter it again. */
bool registers_call_will_restart(const struct registers *registers);

/* Reading code. Addresses are the image's own. */

enum reference_kind {
    REFERENCE_CALL,
    REFERENCE_JUMP,
    REFERENCE_ADDRESS,
};

struct code_reference {
    enum reference_kind kind;
    struct elf_function function;
    uint64_t target;
    uint64_t operand; /* of a branch that can be pointed at a stub, else 0 */
    uint64_t next;    /* the instruction after a branch */
    uint8_t size;     /* how many bytes it reads or writes there; only from code_list_operands() */
};

/* Each instruction outside [start, end) that refers into it. Fails if one cannot be decoded. */
MUST_CHECK struct error *code_find_references(const struct elf_image *image, uint64_t start,
                                              uint64_t end, GArray **references);
/*
 * Gives struct code_reference, in order, for each variable that the function at `address` names and
 * each branch out of it. A branch through the PLT or GOT leads to the image's own definition.
 */
GArray *code_list_operands(const struct elf_image *image, uint64_t address);
/* The symbol that the PLT stub around `address` leads to, or NULL. */
const char *code_plt_symbol(const struct elf_image *image, uint64_t address);
/* Whether the function that makes this call can go on to return what the call returned. */
bool code_returns_result(const struct elf_image *image, const struct code_reference *call);
bool code_has_return(const struct elf_image *image, struct elf_function function);
/* Whether patch_branch_operand() can point this branch elsewhere. */
bool code_can_redirect(const struct code_reference *branch);

/* One bit of a struct's member. */
struct member_bit {
    int64_t offset;
    uint64_t mask;
};

/* A branch that leads straight to a slow path if the test before it finds one of its bits set. */
struct slow_branch {
    uint64_t address;
    uint64_t test;
    uint64_t calls[4]; /* the `next` of each call that it can lead to, then zeros */
    uint8_t size;
    bool is_taken; /* on the way to the slow path; otherwise that way falls through */
};

/* A function that has the allocator inlined. */
struct allocating_code {
    struct elf_function function;
    GArray *calls;    /* struct code_reference: to the slow paths */
    GArray *branches; /* struct slow_branch */
};

/* The lowest bit of the first test near the function's start. The mask is 0 if there is none. */
struct member_bit code_first_tested_bit(const struct elf_image *image,
                                        struct elf_function function);
/* Fills in `branches` with those that test this bit, alone or with others. */
void code_find_slow_branches(const struct elf_image *image, struct member_bit bit,
                             struct allocating_code *code);
/* The one of `calls` that ends at `next`, or NULL. */
const struct code_reference *allocating_call_at(const struct allocating_code *code, uint64_t next);
/*
 * NULL if, with its branches forced, each way through the function makes one of the calls and
 * returns that result, and stub_after_call() can call it. Otherwise a clause that says why not.
 * Without `may_call_after`, it must call nothing once it has the object.
 */
const char *code_why_no_allocator(const struct elf_image *image, const struct allocating_code *code,
                                  bool may_call_after);

/* The code of a loaded module. The paths found in it hold the process's addresses. */
struct module_code {
    const struct elf_image *image;
    uint64_t bias;
    struct memory_reader memory;
};

/* Where the first pointer that a function follows is stored. PATH_UNKNOWN if that is not plain. */
struct pointer_path code_first_pointer(const struct module_code *code, uint64_t function);
/* Where the value that a getter returns is stored. */
struct pointer_path code_returned_member(const struct module_code *code, uint64_t function);

/* Writing code. Addresses are the process's. */

#define ARCH_BRANCH_REACH 0x7fff0000U
#define PATCH_MAX_SIZE 8

struct patch {
    uint64_t address;
    uint64_t size;
    uint8_t original[PATCH_MAX_SIZE];
    uint8_t replacement[PATCH_MAX_SIZE];
};

struct code_buffer {
    uint64_t address;
    GByteArray *bytes;
};

/* The instructions that an entry hook's jump overwrites. */
struct prologue {
    uint64_t address;
    uint64_t size;
    bool one_instruction;
};

/* Fails unless the function decodes whole and its first instructions can run elsewhere. */
MUST_CHECK struct error *prologue_find(const struct elf_image *image, uint64_t function,
                                       struct prologue *prologue);
/* Copies it, with each instruction at its old offset, and jumps back. Returns where it starts. */
uint64_t stub_for_prologue(struct code_buffer *code, const struct module_code *module,
                           const struct prologue *prologue);
/* Jumps to an address that is out of a branch's reach. */
uint64_t stub_far_jump(struct code_buffer *code, uint64_t destination);
/* While `gate` is open: calls `function`, then jumps to handler(its result, its first argument). */
uint64_t stub_after_call(struct code_buffer *code, uint64_t gate, uint64_t function,
                         uint64_t handler);
/* While `gate` is open: calls handler(the arguments), saving the general registers, first. */
uint64_t stub_before_call(struct code_buffer *code, uint64_t gate, uint64_t function,
                          uint64_t handler);

/* What the stubs for a sparse shadow need to know; see abi/agent.h. */
struct sampling_site {
    uint64_t control;
    uint64_t slot_reused; /* the agent's handler */
    uint64_t bits_offset; /* from the start of the tables */
    uint64_t bit_count;
};

/*
 * For an allocator. Goes to its usual stub if a sample or a check is due. Otherwise it counts the
 * object itself, and passes it to slot_reused() if its slot is watched.
 */
uint64_t stub_sampling_objects(struct code_buffer *code, const struct sampling_site *site,
                               uint64_t usual_stub, uint64_t function);
/* For the transient heap. Goes to its usual stub for a large request, or a sampled object's. */
uint64_t stub_sampling_transient(struct code_buffer *code, const struct sampling_site *site,
                                 uint64_t usual_stub, uint64_t function);

/* These leave `original` for the caller to fill in. */
struct patch patch_jump(uint64_t address, uint64_t destination);
struct patch patch_branch_operand(uint64_t operand, uint64_t destination);
/* Makes it lead to the slow path always. */
struct patch patch_slow_branch(const struct slow_branch *branch, uint64_t bias);
