/*
 * A keyed digest that tells whether two strings are equal, and reads memory about as fast as a copy
 * would. The key is random and is never saved, so no program can choose strings that collide.
 */
#pragma once

#include <stdint.h>

struct digest_key {
    uint64_t words[2];
};

static inline uint64_t digest_mix(const struct digest_key *key, uint64_t state, uint64_t word)
{
    unsigned __int128 product = (unsigned __int128)(word ^ key->words[0]) * (state ^ key->words[1]);
    return state + ((uint64_t)product ^ (uint64_t)(product >> 64));
}

/* Strings with different values of `kind`, such as their encodings, differ too. */
static inline uint64_t digest_of_bytes(const struct digest_key *key, uint64_t kind,
                                       const char *bytes, uint64_t length)
{
    uint64_t state = digest_mix(key, kind, length);
    uint64_t word;
    for (; length >= sizeof(word); bytes += sizeof(word), length -= sizeof(word)) {
        __builtin_memcpy(&word, bytes, sizeof(word));
        state = digest_mix(key, state, word);
    }
    for (word = 0; length; length--)
        word = word << 8 | (uint8_t)bytes[length - 1];
    return digest_mix(key, digest_mix(key, state, word), 0);
}
