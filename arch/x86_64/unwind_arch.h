/* What unwinding a stack needs to know about the CPU. Both the agent and the host use it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* DWARF register numbers, from the psABI. */
enum {
    DWARF_FRAME_POINTER = 6,
    DWARF_STACK_POINTER = 7,
    DWARF_RETURN_ADDRESS = 16,
};

/* `before` is the eight bytes that end at a return address, as a little-endian word. */
static inline bool arch_follows_indirect_call(uint64_t before)
{
    for (unsigned length = 2; length <= 7; length++) {
        uint64_t call = before >> (8 * (8 - length));
        unsigned mode = call >> 14 & 3, base = call >> 8 & 7;
        unsigned operands = (mode != 3 && base == 4) + (mode == 1 ? 1 : mode == 2 ? 4 : 0);
        if ((call & 0x38ff) == 0x10ff && length == 2 + operands)
            return true;
    }
    return false;
}

static inline bool arch_follows_call(uint64_t before)
{
    return (before >> 24 & 0xff) == 0xe8 || (before >> 16 & 0xffff) == 0x15ff ||
           arch_follows_indirect_call(before);
}

#define ARCH_STUB_TAIL_BYTES 32

/*
 * memprof's stubs have no unwind tables, but after a call they only drop what they pushed. Gives
 * the size of that. Where the stub is a moved prologue, `*resumes` is how far its function is
 * instead.
 */
static inline uint32_t arch_stub_frame_size(const uint8_t *tail, int64_t *resumes)
{
    *resumes = 0;
    if (tail[0] == 0xe9) {
        int32_t distance;
        __builtin_memcpy(&distance, tail + 1, sizeof(distance));
        *resumes = (int64_t)distance + 5;
        return 0;
    }
    uint32_t size = 0;
    for (unsigned at = 0; at + 4 <= ARCH_STUB_TAIL_BYTES;) {
        bool adds = tail[at] == 0x48 && tail[at + 1] == 0x83 && tail[at + 2] == 0xc4;
        unsigned prefix = tail[at] == 0x41;
        if (!adds && (tail[at + prefix] & 0xf8) != 0x58)
            break;
        size += adds ? tail[at + 3] : 8;
        at += adds ? 4 : prefix + 1;
    }
    return size;
}
