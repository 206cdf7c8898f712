/* Embeds the preload in the host; preload_file.c declares these. */
    .section .rodata
    .globl preload_blob, preload_blob_size
    .balign 8
preload_blob:
    .incbin PRELOAD
.Lend:
    .balign 8
preload_blob_size:
    .quad .Lend - preload_blob

    .section .note.GNU-stack, "", %progbits
