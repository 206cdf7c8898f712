/*
 * The contract of a CPU port. Code outside arch/ learns about the CPU only from this header and
 * from those that it lists. The agent includes it, so it needs no libc.
 *
 * To port memprof to another CPU, which must be 64-bit and little-endian:
 *
 *  1. Make arch/CPU, named as `uname -m` prints it, with a CMakeLists.txt that builds the libraries
 *     `arch` and `arch_in_target`. Accept that name in the top CMakeLists.txt, and check the
 *     agent's compiler flags in cmake/Freestanding.cmake.
 *  2. Write this header. Pages are assumed to have one size, known when memprof is built.
 *  3. Write agent_arch.h: the thread pointer, raw system calls, a probe for readable memory, and
 *     the frame of a hooked call. The import stubs (agent_imports.S) lay out that frame.
 *  4. Write unwind_arch.h: DWARF register numbers, and how to recognise a call and a stub's frame.
 *     lib/freestanding/unwind and the agent's c_frames.c assume that a call pushes its return
 *     address, so a CPU with a link register has to extend them. Write code_arch.h too: the length
 *     of an instruction, and the distance in a call, for libraries that are linked into extensions.
 *  5. Implement lib/arch.h: ptrace registers, signal frames, the routine that makes system calls in
 *     a target, decoding instructions, and writing stubs and patches.
 *  6. Implement lib/arch_copy.h: the launcher that forks a snapshot, and calls inside the copy.
 *  7. If a page is not 4 KiB, align the AREA_* offsets in lib/abi/agent.h and the two linker
 *     scripts (agent.ld, walker.ld) to it.
 *  8. Give tests/unit/arch and tests/fuzz/arch sample code for the CPU. The CFI test in
 *     tests/unit/debuginfo knows readelf's names for the registers.
 */
#pragma once

#define CPU_NAME "x86-64" /* for messages */

#define PAGE_BYTES 4096U
/* The width of an address in user space. The bits above are free for tags. */
#define ADDRESS_BITS 47

/* The values are in <elf.h>. */
#define ELF_MACHINE EM_X86_64
#define RELOCATION_JUMP_SLOT R_X86_64_JUMP_SLOT /* a PLT stub's GOT slot, which may be lazy */
#define RELOCATION_GLOB_DAT R_X86_64_GLOB_DAT   /* a GOT slot that is filled at load time */
#define RELOCATION_ABSOLUTE R_X86_64_64         /* any word that holds a symbol's address */
