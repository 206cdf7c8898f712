/* Embeds the walker in the host; blob.h declares these. */
    .section .rodata
    .globl walker_blob, walker_blob_size
    .balign 8
walker_blob:
    .incbin WALKER_BLOB
.Lend:
    .balign 8
walker_blob_size:
    .quad .Lend - walker_blob

    .section .note.GNU-stack, "", %progbits
