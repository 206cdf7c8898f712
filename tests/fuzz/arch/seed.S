/* Functions of the shapes that the code analysis looks for, back to back from `first` to `last`. */
#define FUNCTION(name) .globl name; .protected name; .type name, @function; name: .cfi_startproc
#define END(name) .cfi_endproc; .size name, . - name

    .text
FUNCTION(first)
    mov variable(%rip), %rax
    mov 0x10(%rax), %rax
    mov 0x80(%rax), %rax
    ret
END(first)

FUNCTION(thread_local_reader)
    endbr64
    push %rbx
    lea variable(%rip), %rdi
    call first
    mov %fs:(%rax), %rbx
    test %rbx, %rbx
    je last
    mov 8(%rbx), %rax
    pop %rbx
    ret
END(thread_local_reader)

FUNCTION(last)
    lea first(%rip), %rax
    jmp first
    .fill 32, 1, 0x90
END(last)

    .data
variable:
    .quad 0
    .section .note.GNU-stack, "", @progbits
