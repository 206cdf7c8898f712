/* The way from a hooked GOT slot to the agent and on to the library; see lib/agent/imports. */

#define BINDING_COUNT 256
#define BINDING_SIZE 32
#define BINDING_IMPORT 24
#define BINDING_FOR_BUFFERS 28
#define IMPORT_CLOCK_GETTIME 0
#define PROCESS_CPU_TIME 2
#define CONTROL_TRACES_HEAP 1
#define CONTROL_SKIPS_UNSAMPLED 3
#define CONTROL_UNTIL_BUFFER_SAMPLE 24
#define BUFFERS_CALLOC 2
#define LARGE_BUFFER_SIZE 0x8000
/* struct hooked_call, up to its return address. */
#define CALL_VECTORS 48
#define CALL_BINDING 56
#define CALL_RESULT 64
#define CALL_MADE 72
#define CALL_SIZE 88
#define CALL_STACK_ARGUMENTS (CALL_SIZE + 8)

    .macro load_arguments call
    mov 8(\call), %rsi
    mov 16(\call), %rdx
    mov 24(\call), %rcx
    mov 32(\call), %r8
    mov 40(\call), %r9
    mov CALL_VECTORS(\call), %rax
    mov CALL_BINDING(\call), %r11
    mov (\call), %rdi
    .endm

/* One stub of IMPORT_STUB_SIZE for each binding. The ABI leaves r11 to whatever is behind a PLT. */
    .section .import_stubs, "ax", %progbits
    .cfi_startproc
    .set index, 0
    .rept BINDING_COUNT
    endbr64
    lea bindings + index * BINDING_SIZE(%rip), %r11
    .byte 0xe9
    .long enter_hook - . - 4
    .set index, index + 1
    .endr
    .cfi_endproc

    .section .text.hot, "ax", %progbits
    .balign 64
    .type enter_hook, %function
enter_hook:
    .cfi_startproc
    cmpb $0, control(%rip)
    je 1f
    /* These calls are in every recording and very frequent, so they need no struct hooked_call. */
    cmpl $0, BINDING_FOR_BUFFERS(%r11)
    je 3f
    cmpb $0, control + CONTROL_TRACES_HEAP(%rip)
    jne 3f
    cmpb $0, control + CONTROL_SKIPS_UNSAMPLED(%rip)
    je 6f
    /* A small buffer that is no sample is only counted down, which touches no other cache line. */
    mov %rdi, %rax
    cmpl $BUFFERS_CALLOC, BINDING_FOR_BUFFERS(%r11)
    ja 6f
    jb 5f
    mul %rsi
    jo 6f
5:  cmp $LARGE_BUFFER_SIZE, %rax
    jae 6f
    mov control + CONTROL_UNTIL_BUFFER_SAMPLE(%rip), %rdx
    sub %rax, %rdx
    jbe 6f
    mov %rdx, control + CONTROL_UNTIL_BUFFER_SAMPLE(%rip)
    jmp *(%r11)
6:  mov %r11, %rdx
    mov (%rsp), %rcx
    jmp agent_buffer_call
    /* The VM reads clocks all the time, and only the GC's own is of interest. */
3:  cmpl $IMPORT_CLOCK_GETTIME, BINDING_IMPORT(%r11)
    jne 4f
    cmp $PROCESS_CPU_TIME, %edi
    jne 1f
4:  sub $CALL_SIZE, %rsp
    .cfi_adjust_cfa_offset CALL_SIZE
    mov %rdi, (%rsp)
    mov %rsi, 8(%rsp)
    mov %rdx, 16(%rsp)
    mov %rcx, 24(%rsp)
    mov %r8, 32(%rsp)
    mov %r9, 40(%rsp)
    mov %rax, CALL_VECTORS(%rsp)
    mov %r11, CALL_BINDING(%rsp)
    movb $0, CALL_MADE(%rsp)
    mov %rsp, %rdi
    call agent_imported
    cmpb $0, CALL_MADE(%rsp)
    je 2f
    mov CALL_RESULT(%rsp), %rax
    add $CALL_SIZE, %rsp
    .cfi_adjust_cfa_offset -CALL_SIZE
    ret
    .cfi_adjust_cfa_offset CALL_SIZE
2:  load_arguments %rsp
    add $CALL_SIZE, %rsp
    .cfi_adjust_cfa_offset -CALL_SIZE
1:  jmp *(%r11)
    .cfi_endproc
    .size enter_hook, . - enter_hook

    .balign 16
    .globl arch_forward_call
    .hidden arch_forward_call
    .type arch_forward_call, %function
arch_forward_call:
    .cfi_startproc
    sub $8, %rsp
    .cfi_adjust_cfa_offset 8
    .irp offset, 24, 16, 8, 0
    push CALL_STACK_ARGUMENTS + \offset(%rdi)
    .cfi_adjust_cfa_offset 8
    .endr
    load_arguments %rdi
    call *(%r11)
    add $40, %rsp
    .cfi_adjust_cfa_offset -40
    ret
    .cfi_endproc
    .size arch_forward_call, . - arch_forward_call

    .hidden bindings, control, agent_imported, agent_buffer_call
    .section .note.GNU-stack, "", %progbits
