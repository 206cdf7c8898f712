/*
 * Copies of an allocator, as compilers inline it. Each takes an object space in rdi. The slow path
 * gives 2 and the fast path 1.
 */
#define FUNCTION(name) .type name, @function; name: .cfi_startproc
#define END .cfi_endproc
#define FAST_PATH mov $1, %eax

    .section .note.GNU-stack, "", @progbits
    .text
    .balign 4096

FUNCTION(slow_path)
    movzbl 16(%rdi), %eax
    test $0xa0, %al
    mov $2, %eax
    ret
END

FUNCTION(dies)
    ud2
END

FUNCTION(other)
    mov $3, %eax
    ret
END

/* The four forms of the branch. */

FUNCTION(short_taken)
    testw $0x1a0, 16(%rdi)
    jne 1f
    FAST_PATH
    ret
1:  {disp32} jmp slow_path
END

FUNCTION(near_taken)
    sub $24, %rsp
    mov %rdi, %rsi
    testb $0x20, 16(%rsi)
    {disp32} jne 2f
    testb $3, 17(%rsi)
    jne 2f
    FAST_PATH
1:  add $24, %rsp
    ret
2:  mov %rsi, %rdi
    call slow_path
    jmp 1b
END

FUNCTION(short_not_taken)
    movzwl 16(%rdi), %ecx
    test $0x1a0, %ecx
    mov %rsi, %rdx
    je 1f
    call slow_path
    ret
1:  FAST_PATH
    ret
END

FUNCTION(near_not_taken)
    testb $0xe0, 16(%rdi)
    {disp32} je 1f
    test %rdi, %rdi
    je 2f
    call slow_path
    ret
2:  call dies
1:  FAST_PATH
    ret
END

/* Branches that must be left alone. */

#define NEAR_MISS(name, test, before_call)                                                         \
    FUNCTION(name); test; jne 1f; FAST_PATH; 2: ret; 1: before_call; call slow_path; ret; END
#define OPERANDS(...) __VA_ARGS__

NEAR_MISS(other_bit, OPERANDS(testb $0x40, 16(%rdi)), nop)
NEAR_MISS(other_member, OPERANDS(testb $0x20, 24(%rdi)), nop)
NEAR_MISS(other_struct, OPERANDS(testb $0x20, 16(%rbx)), nop)
NEAR_MISS(other_flags, OPERANDS(testb $0x20, 16(%rdi); cmp %rsi, %rdx), nop)
NEAR_MISS(shared_branch, OPERANDS(jc 3f; testb $0x20, 16(%rdi); 3:), nop)
NEAR_MISS(calls_first, OPERANDS(testb $0x20, 16(%rdi)), call other)
NEAR_MISS(may_skip_the_call, OPERANDS(testb $0x20, 16(%rdi)), jc 2b)

/* What follows the call decides whether a function can be hooked as a whole. */

#define CALLER(name, rest) FUNCTION(name); sub $24, %rsp; 1: call slow_path; rest; add $24, %rsp; ret; END

CALLER(spills_it, OPERANDS(mov %rax, 8(%rsp); call other; mov 8(%rsp), %rax))
CALLER(lends_it, OPERANDS(mov %rax, 8(%rsp); lea 8(%rsp), %rdi; call other; mov 8(%rsp), %rax))
CALLER(overwrites_it, OPERANDS(mov %rax, 8(%rsp); movq $8, 8(%rsp); mov 8(%rsp), %rax))
CALLER(may_return_nil, OPERANDS(jc 2f; mov $8, %al; 2:))
CALLER(loops, jc 1b)
CALLER(has_many_arguments, OPERANDS(mov 64(%rsp), %rdx))
CALLER(has_variable_arguments, OPERANDS(lea 32(%rsp), %rdx))
CALLER(is_a_cold_part, pop %rbx)
CALLER(has_a_switch, jmp *%rdx)
