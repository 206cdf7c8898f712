/* Functions with the exact encodings that the tests need. */
#define FUNCTION(name) .type name, @function; name: .cfi_startproc
#define END .cfi_endproc

    .section .note.GNU-stack, "", @progbits

    .data
    .balign 16
    .type seven, @object
seven:
    .quad 7, 0
scratch:
    .quad 0

    .bss
    .balign 4096
    .type stub_space, @object
stub_space:
    .skip 4096

    .text

/* Prologues that can move. Each function gives 7 for 0, and 8 for 1. */

FUNCTION(pushes)
    push %rbp
    push %rbx
    push %r12
    push %r13
    lea 7(%rdi), %rax
    pop %r13
    pop %r12
    pop %rbx
    pop %rbp
    ret
END

FUNCTION(landing_pad)
    endbr64
    mov $7, %eax
    add %rdi, %rax
    ret
END

FUNCTION(relative_load)
    mov seven(%rip), %rax
    add %rdi, %rax
    ret
END

FUNCTION(relative_with_prefix)
    movdqa seven(%rip), %xmm0
    movq %xmm0, %rax
    add %rdi, %rax
    ret
END

FUNCTION(relative_with_immediate)
    imul $1, seven(%rip), %rax
    add %rdi, %rax
    ret
END

FUNCTION(relative_with_prefix_and_immediate)
    movw $0x107, scratch(%rip)
    movzwl scratch(%rip), %eax
    movw $0, scratch(%rip)
    lea -0x100(%rax, %rdi), %rax
    ret
END

FUNCTION(relative_with_long_opcode)
    push %rbx
    pinsrq $0, seven(%rip), %xmm0
    pop %rbx
    movq %xmm0, %rax
    add %rdi, %rax
    ret
END

FUNCTION(short_condition)
    test %rdi, %rdi
    jne 1f
    mov $7, %eax
    ret
1:  mov $8, %eax
    ret
END

FUNCTION(near_condition)
    test %rdi, %rdi
    {disp32} je 1f
    mov $8, %eax
    ret
1:  mov $7, %eax
    ret
END

FUNCTION(add_seven)
    lea 7(%rdi), %rax
    ret
END

FUNCTION(short_jump)
    mov %rdi, %rax
    jmp 1f
    ud2
1:  add $7, %rax
    ret
END

FUNCTION(early_call)
    push %rbx
    call add_seven
    pop %rbx
    ret
END

FUNCTION(eight_arguments)
    mov 8(%rsp), %rax
    imul 16(%rsp), %rax
    add %r9, %rax
    ret
END

/* Prologues that cannot. */

FUNCTION(too_short)
    xor %eax, %eax
END

FUNCTION(returns_at_once)
    ret
    .skip 8, 0x90
END

FUNCTION(branches_at_once)
    je 1f
    .skip 8, 0x90
1:  ret
END

FUNCTION(calls_at_once)
    call *%rdi
    .skip 8, 0x90
    ret
END

FUNCTION(no_long_form)
    mov %rdi, %rcx
    jrcxz 1f
    nop
1:  ret
END

FUNCTION(loops_to_its_start)
    xor %eax, %eax
1:  add %rdi, %rax
    dec %rdi
    jne 1b
    ret
END

/* Out of a short jump's reach, so that no other search has to decode it. */
    .skip 200, 0xcc
FUNCTION(undecodable)
    call unreachable
    .byte 0x06
    ret
END

    .type no_bounds, @function
no_bounds:
    .skip 8, 0x90
    ret

/* References to `sought`, and one to its middle. */

FUNCTION(calls)
    call sought
    ret
END

FUNCTION(jumps_far)
    jmp sought
END

FUNCTION(branches_far)
    jne sought
    ret
END

FUNCTION(takes_address)
#ifdef FIXED_ADDRESS
    mov $sought, %eax
#else
    lea sought(%rip), %rax
#endif
    ret
END

FUNCTION(only_looks_like_it)
    .byte 0xb8 /* mov $distance, %eax */
    .long sought - . - 4
    ret
END

FUNCTION(enters_the_middle)
    jmp sought + 1
END

    .skip 200, 0xcc

/* These two are as far away as a short jump can be. */
FUNCTION(jumps_forward)
    .byte 0xeb, sought - . - 1
END
    .skip 127, 0xcc

#ifdef FIXED_ADDRESS
    .globl sought
#endif
FUNCTION(sought)
    nop
    ret
END

    .skip 124, 0xcc
FUNCTION(branches_back)
    .byte 0x75, sought - . - 1 /* jne */
    ret
END

FUNCTION(unreachable)
    ud2
END

    .skip 200, 0xcc
FUNCTION(makes_object)
    ret
END

FUNCTION(returns_it_from_the_stack)
    call makes_object
    mov %rax, 8(%rsp)
    call calls
    .byte 0xf3, 0x48, 0x0f, 0x1e, 0xc9 /* rdsspq %rcx */
    .byte 0xf3, 0x0f, 0xae, 0xe9       /* incsspd %ecx */
    mov 8(%rsp), %rax
    ret
END

FUNCTION(returns_it_after_a_branch)
    call makes_object
    mov %rax, %rbx
1:  dec %ecx
    jne 1b
    call calls
    mov %rbx, %rax
    ret
END

FUNCTION(returns_something_else)
    call makes_object
    mov %rax, (%rbx)
    mov %rax, %rsi
    call calls
    mov %rsi, %rax
    ret
END

/* References before and after their target, one at each of the 64 offsets in a scanned block. */

.macro at_every_offset instruction:vararg
    .rept 64
    .cfi_startproc
0:  \instruction
    .fill 129 - (. - 0b), 1, 0x90
    .cfi_endproc
    .endr
.endm

    at_every_offset call sought_from_afar

FUNCTION(sought_from_afar)
    ret
END

#ifdef FIXED_ADDRESS
    at_every_offset mov $sought_from_afar, %eax
#else
    at_every_offset lea sought_from_afar(%rip), %rax
#endif
