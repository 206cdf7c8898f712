/* Addresses are offsets into the resident area; see abi/agent.h. */
ENTRY(agent_allocated)
PHDRS { state PT_LOAD; code PT_LOAD; undo PT_LOAD; }
SECTIONS
{
    . = 0;
    .control (NOLOAD) : { HIDDEN(control = .); . += 0x1000; } :state
    . = 0x8000;
    .text : {
        *(.entries)
        *(.text.hot)
        *(.text .text.*)
        *(.rodata .rodata.*)
    } :code
    .eh_frame_hdr : { HIDDEN(unwind_header = .); *(.eh_frame_hdr) } :code
    .eh_frame : { *(.eh_frame) HIDDEN(unwind_end = .); } :code
    ASSERT(. <= 0x35000, "the agent has outgrown its part of the area")
    . = 0x35000;
    .import_stubs : { HIDDEN(import_stubs = .); *(.import_stubs) } :code
    ASSERT(. == 0x36000, "the import stubs fill one page")
    .bindings (NOLOAD) : { HIDDEN(bindings = .); . += 0x2000; } :undo
    .data : { *(.data .data.* .bss .bss.* COMMON) *(.got) } :NONE
    .rela.dyn : { *(.rela.*) }
    ASSERT(SIZEOF(.data) == 0, "the agent's state belongs in the control page or the tables")
    ASSERT(SIZEOF(.rela.dyn) == 0, "nothing relocates the agent")
    /DISCARD/ : { *(.note*) *(.comment) *(.dynamic .dynsym .dynstr .hash .gnu.hash) }
}
