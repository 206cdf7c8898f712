/* The little that the tracers' parsers need of <ctype.h> and <string.h>. */
#pragma once

#include "agent/tracers/tallies.h"
#include "freestanding/bytes.h"

#define SLICE(literal) ((struct slice){literal, sizeof(literal) - 1})

static inline bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static inline char to_lower(char c)
{
    return c >= 'A' && c <= 'Z' ? (char)(c | 0x20) : c;
}

static inline bool is_letter(char c)
{
    return to_lower(c) >= 'a' && to_lower(c) <= 'z';
}

static inline bool is_one_of(char c, const char *set)
{
    while (*set && *set != c)
        set++;
    return *set;
}

static inline struct slice slice_from(struct slice slice, uint32_t offset)
{
    offset = offset < slice.length ? offset : slice.length;
    return (struct slice){slice.bytes + offset, slice.length - offset};
}

/* Ignores the case of `slice`. `prefix` is in lower case. */
static inline bool slice_starts_with(struct slice slice, const char *prefix)
{
    for (uint32_t i = 0; prefix[i]; i++) {
        if (i >= slice.length || to_lower(slice.bytes[i]) != prefix[i])
            return false;
    }
    return true;
}

/* Byte for byte. */
static inline bool slice_has_prefix(struct slice slice, struct slice prefix)
{
    return slice.length >= prefix.length && bytes_equal(slice.bytes, prefix.bytes, prefix.length);
}

static inline bool slice_is(struct slice slice, const char *word)
{
    return slice_starts_with(slice, word) && slice.length == slice_of(word).length;
}

/* Takes the next word, and the spaces before it, off the front. Empty at the end. */
struct slice slice_take_word(struct slice *rest);
/* The number that it starts with, or -1. */
int64_t slice_number(struct slice slice, unsigned base);
/* The tally for a word, in lower case. */
uint32_t tally_of_word(enum tally_table table, struct slice word);
