/*
 * The little that the agent needs to know about machine code, for which it cannot use capstone.
 * The host uses it too, so that both hook the same calls.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "port.h"

/* Each function here may read this many bytes. */
#define ARCH_DECODE_BYTES 32

struct arch_instruction {
    uint8_t length;     /* 0 if it is not valid */
    bool is_far_branch; /* a call or jump that ends with a 32-bit distance */
    bool takes_address; /* lea */
};

/*
 * What follows an opcode. Upper case has a ModRM byte first.
 *   . M  nothing    b B  one byte    z Z  two or four bytes    w  two bytes    e  three bytes
 *   r  a distance   v  up to eight bytes    o  an address      G H  as B and Z, but only in `test`
 */
static inline char arch_operand_form(unsigned map, uint8_t opcode)
{
    static const char forms[2][257] = {
        "MMMMbz??MMMMbz??MMMMbz??MMMMbz??MMMMbz??MMMMbz??MMMMbz??MMMMbz??"
        "????????????????................???M????zZbB....bbbbbbbbbbbbbbbb"
        "BZ?BMMMMMMMMMMMM..........?.....oooo....bz......bbbbbbbbvvvvvvvv"
        "BBw.??BZe.w..b?.MMMM???.MMMMMMMMbbbbbbbbrr?b....?.??..GH......MM",
        "MMMM?.....?.?M??MMMMMMMMMMMMMMMMMMMM????MMMMMMMM......?.????????"
        "MMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMBBBBMMM.MM??MMMM"
        "rrrrrrrrrrrrrrrrMMMMMMMMMMMMMMMM...MBM??...MBMMMMMMMMMMMMMBMMMMM"
        "MMBMBBBM........MMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMM"};
    return (char)(map < 2 ? forms[map][opcode] : map == 2 ? 'M' : map == 3 ? 'B' : '?');
}

static inline bool arch_is_prefix(uint8_t byte)
{
    return (byte & 0xe7) == 0x26 || (byte & 0xfc) == 0x64 || byte == 0xf0 || (byte & 0xfe) == 0xf2;
}

/* With the SIB byte and the displacement. */
static inline unsigned arch_modrm_length(const uint8_t *modrm)
{
    unsigned mode = modrm[0] >> 6;
    bool has_sib = mode != 3 && (modrm[0] & 7) == 4;
    bool has_no_base = mode == 0 && (modrm[has_sib] & 7) == 5;
    return 1 + has_sib + (mode == 1 ? 1 : mode == 2 || has_no_base ? 4 : 0);
}

static inline unsigned arch_immediate_length(char form, unsigned operand_size, bool is_test)
{
    unsigned up_to_four = operand_size < 4 ? operand_size : 4;
    switch (form) {
    case 'b':
    case 'B':
        return 1;
    case 'G':
        return is_test;
    case 'z':
    case 'Z':
        return up_to_four;
    case 'H':
        return is_test ? up_to_four : 0;
    case 'w':
        return 2;
    case 'e':
        return 3;
    case 'r':
        return 4;
    case 'v':
        return operand_size;
    case 'o':
        return 8;
    default:
        return 0;
    }
}

static inline struct arch_instruction arch_decode(const uint8_t *code)
{
    unsigned at = 0, operand_size = 4, map = 0;
    for (; at < 14 && arch_is_prefix(code[at]); at++)
        operand_size = code[at] == 0x66 ? 2 : operand_size;
    if ((code[at] & 0xf0) == 0x40)
        operand_size = code[at++] & 8 ? 8 : operand_size;

    /* The escapes, and then the VEX and EVEX prefixes, choose a map of opcodes. */
    uint8_t first = code[at], second = code[at + 1];
    if (first == 0x0f) {
        map = second == 0x38 ? 2 : second == 0x3a ? 3 : 1;
        at += map == 1 ? 1 : 2;
    } else if (first == 0xc5 || first == 0xc4 || first == 0x62) {
        map = first == 0xc5 ? 1 : second & 7;
        at += first == 0xc5 ? 2 : first == 0xc4 ? 3 : 4;
    }
    char form = arch_operand_form(map, code[at++]);
    bool is_test = (code[at] & 0x30) == 0;
    if (form >= 'A' && form <= 'Z')
        at += arch_modrm_length(code + at);
    at += arch_immediate_length(form, operand_size, is_test);
    return (struct arch_instruction){form == '?' ? 0 : (uint8_t)at, form == 'r', first == 0x8d};
}

/* Where the 32-bit distance at `address`, which ends its instruction, leads. */
static inline uint64_t arch_destination(const uint8_t *operand, uint64_t address)
{
    int32_t distance;
    __builtin_memcpy(&distance, operand, sizeof(distance));
    return address + sizeof(distance) + (uint64_t)(int64_t)distance;
}

/* The other way round. */
static inline int32_t arch_distance(uint64_t operand, uint64_t destination)
{
    return (int32_t)(destination - operand - sizeof(int32_t));
}

/* A write that spans two pages could be cut in half by memprof's death. */
static inline bool arch_can_patch(uint64_t address, unsigned size)
{
    return address % PAGE_BYTES + size <= PAGE_BYTES;
}

/* The GOT slot that the PLT stub at `address` jumps through, or 0 if it is no such stub. */
static inline uint64_t arch_plt_slot(const uint8_t *code, uint64_t address)
{
    unsigned at = code[0] == 0xf3 && code[1] == 0x0f && code[2] == 0x1e ? 4 : 0; /* endbr64 */
    at += code[at] == 0xf2;                                                      /* bnd */
    return code[at] == 0xff && code[at + 1] == 0x25
               ? arch_destination(code + at + 2, address + at + 2)
               : 0;
}

/* What a function returns if that is all it does, else 0. */
static inline uint32_t arch_returned_constant(const uint8_t *code)
{
    /* Before it there may be endbr64, and the making of a frame. */
    for (unsigned at = 0; at <= 8; at++) {
        const uint8_t *rest = code + at + 5;
        if (code[at] == 0xb8 && rest[rest[0] == 0x5d] == 0xc3) {
            uint32_t constant;
            __builtin_memcpy(&constant, code + at + 1, sizeof(constant));
            return constant;
        }
    }
    return 0;
}

/* A jump to the address that is stored 16 bytes after its start, padded to a word with ud2. */
#define ARCH_TRAMPOLINE_CODE 0x0b0f0000000a25ffULL
