/* Starts with struct walker_entries. */
ENTRY(walker_walk)
PHDRS { code PT_LOAD; }
SECTIONS
{
    . = 0;
    .text : {
        LONG(ABSOLUTE(walker_walk))
        LONG(ABSOLUTE(walker_name))
        LONG(ABSOLUTE(walker_check))
        *(.text .text.*)
        *(.rodata .rodata.*)
    } :code
    .data : { *(.data .data.* .bss .bss.* COMMON) *(.got) } :NONE
    .rela.dyn : { *(.rela.*) }
    ASSERT(SIZEOF(.data) == 0, "the walker's state belongs in struct walker")
    ASSERT(SIZEOF(.rela.dyn) == 0, "nothing relocates the walker")
    /DISCARD/ : { *(.eh_frame*) *(.note*) *(.comment) *(.dynamic .dynsym .dynstr .hash .gnu.hash) }
}
