/*
 * The helper thread of a snapshot, and the start of its copy. arch_copy.h has the layout.
 * It has every signal blocked, and uses no stack and no thread-local storage.
 */
#include <asm/unistd.h>

#define CLONE_FILES 0x400
#define WAIT_ANY_KIND_NO_HANG 0x40000001
#define SIGKILL 9
#define PR_SET_PDEATHSIG 1
#define PR_SET_PTRACER 0x59616d61
#define DATA (.Lstart - 4096)

    .section .rodata
    .globl launcher_code, launcher_layout
    .balign 16
launcher_code:
.Lstart:
    .asciz "memprof-copy"
    .balign 16, 0
.Ltick:
    .quad 0, 2000000
.Ltimeout:
    .quad 5, 0

.Lhelper:
    /* With no exit signal, the copy is not a child that wait() or SIGCHLD shows. */
    mov $CLONE_FILES, %edi
    xor %esi, %esi
    xor %edx, %edx
    xor %r10d, %r10d
    xor %r8d, %r8d
    mov $__NR_clone, %eax
    syscall
    test %rax, %rax
    jz .Lcopy
    mov %rax, DATA(%rip)
    js .Lexit
    mov %eax, %r12d
.Lreap:
    mov %r12d, %edi
    xor %esi, %esi
    mov $WAIT_ANY_KIND_NO_HANG, %edx
    mov $__NR_wait4, %eax
    syscall
    test %eax, %eax
    jnz .Lexit
    lea .Ltick(%rip), %rdi
    mov $__NR_nanosleep, %eax
    syscall
    decq DATA + 8(%rip)
    jns .Lreap
    mov %r12d, %edi
    mov $SIGKILL, %esi
    mov $__NR_kill, %eax
    syscall
    jmp .Lreap

.Lcopy:
    mov $PR_SET_PDEATHSIG, %edi
    mov $SIGKILL, %esi
    mov $__NR_prctl, %eax
    syscall
    mov DATA + 16(%rip), %rsi
    test %rsi, %rsi
    jz .Lwait
    mov $PR_SET_PTRACER, %edi
    mov $__NR_prctl, %eax
    syscall
.Lwait:
    lea .Ltimeout(%rip), %rdi
    xor %esi, %esi
    mov $__NR_nanosleep, %eax
    syscall
.Lexit:
    xor %edi, %edi
    mov $__NR_exit, %eax
    syscall
    jmp .Lexit

    /* Only a copy that is being traced comes here. */
.Lsystem_call:
    syscall
.Ltrap:
    int3
.Lend:

    .balign 4
launcher_layout:
    .long .Lend - .Lstart, .Lhelper - .Lstart, .Lsystem_call - .Lstart, .Ltrap - .Lstart

    .section .note.GNU-stack, "", %progbits
