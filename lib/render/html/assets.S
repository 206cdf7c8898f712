/* Embeds the page's style and script as C strings; page.c declares these. */
    .section .rodata
    .globl page_style, page_script
page_style:
    .incbin "style.css"
    .incbin "holders.css"
    .byte 0
page_script:
    .irp name, data, address, dom, table, chart, stacks, flame_tree, flame_canvas, flame, methods, groupings, holders, main
    .incbin "\name\().js"
    .endr
    .byte 0

    .section .note.GNU-stack, "", %progbits
