/* Appends machine code to a byte array. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* How many arguments on the stack a stub passes on to the function that it calls. */
#define FORWARDED_STACK_WORDS 4

#define EMIT(bytes, ...)                                                                           \
    g_byte_array_append(bytes, (const uint8_t[]){__VA_ARGS__},                                     \
                        sizeof((const uint8_t[]){__VA_ARGS__}))

static inline void emit_value(GByteArray *bytes, uint64_t value, unsigned size)
{
    g_byte_array_append(bytes, (const uint8_t *)&value, size);
}

/* In the order of their encodings. */
enum cpu_register {
    RAX,
    RCX,
    RDX,
    RBX,
    RSP,
    RBP,
    RSI,
    RDI,
    R8,
    R9,
    R10,
    R11
};
