/* The little that the tracers' parsers need of <ctype.h> and <string.h>. */
#pragma once

#include "agent/tracers/tallies.h"

#define LABEL(literal) ((struct label){literal, sizeof(literal) - 1})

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

static inline struct label label_from(struct label label, uint32_t offset)
{
    offset = offset < label.length ? offset : label.length;
    return (struct label){label.bytes + offset, label.length - offset};
}

/* Whatever the case of `label`. `prefix` is in lower case. */
static inline bool label_starts_with(struct label label, const char *prefix)
{
    for (uint32_t i = 0; prefix[i]; i++) {
        if (i >= label.length || to_lower(label.bytes[i]) != prefix[i])
            return false;
    }
    return true;
}

static inline bool label_is(struct label label, const char *word)
{
    return label_starts_with(label, word) && label.length == label_of(word).length;
}

/* Takes the next word, and the spaces before it, off the front. Empty at the end. */
struct label label_take_word(struct label *rest);
/* The number that it starts with, or -1. */
int64_t label_number(struct label label, unsigned base);
/* The tally for a word, in lower case. */
uint32_t tally_of_word(enum tally_table table, struct label word);
