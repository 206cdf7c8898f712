/* Hashing and comparing without a libc. Inlining makes the sizes of the agent's keys constants. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

static inline __attribute__((always_inline)) uint64_t hash_bytes(uint64_t hash, const char *bytes,
                                                                 uint32_t size)
{
    uint32_t at = 0;
    for (uint64_t word; at + sizeof(word) <= size; at += sizeof(word)) {
        __builtin_memcpy(&word, bytes + at, sizeof(word));
        hash = (hash ^ word ^ hash >> 29) * 0xff51afd7ed558ccdU;
    }
    uint64_t rest = 0;
    if (at + sizeof(uint32_t) <= size) {
        __builtin_memcpy(&rest, bytes + at, sizeof(uint32_t));
        at += sizeof(uint32_t);
    }
    for (; at < size; at++)
        rest = rest << 8 | (uint8_t)bytes[at];
    return hash ^ rest ^ hash >> 29;
}

static inline __attribute__((always_inline)) bool bytes_equal(const char *left, const char *right,
                                                              uint32_t size)
{
    uint32_t at = 0;
    for (uint32_t a, b; at + sizeof(a) <= size; at += sizeof(a)) {
        __builtin_memcpy(&a, left + at, sizeof(a));
        __builtin_memcpy(&b, right + at, sizeof(b));
        if (a != b)
            return false;
    }
    for (; at < size; at++) {
        if (left[at] != right[at])
            return false;
    }
    return true;
}

static inline bool text_equal(const char *left, const char *right)
{
    while (*left && *left == *right)
        left++, right++;
    return *left == *right;
}
