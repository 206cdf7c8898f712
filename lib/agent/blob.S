/* Embeds the agent in the host; blob.h declares these. */
    .section .rodata
    .globl agent_blob, agent_blob_size, agent_import_stubs
    .balign 8
agent_blob:
    .incbin AGENT_BLOB
agent_blob_end:
    .balign 8
agent_blob_size:
    .quad agent_blob_end - agent_blob
agent_import_stubs:
    .incbin IMPORT_STUBS

    .section .note.GNU-stack, "", %progbits
