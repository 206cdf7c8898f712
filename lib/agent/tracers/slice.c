#include "agent/tracers/slice.h"

#define MAX_DIGITS 15
#define MAX_WORD_LENGTH 32

struct slice slice_take_word(struct slice *rest)
{
    while (rest->length && *rest->bytes == ' ')
        *rest = slice_from(*rest, 1);
    struct slice word = {rest->bytes, 0};
    while (word.length < rest->length && !is_one_of(word.bytes[word.length], " \r\n"))
        word.length++;
    *rest = slice_from(*rest, word.length);
    return word;
}

int64_t slice_number(struct slice slice, unsigned base)
{
    int64_t number = 0;
    uint32_t digits = 0;
    for (; digits < slice.length && digits < MAX_DIGITS; digits++) {
        char c = to_lower(slice.bytes[digits]);
        unsigned value = is_digit(c)    ? (unsigned)(c - '0')
                         : is_letter(c) ? (unsigned)(c - 'a' + 10)
                                        : base;
        if (value >= base)
            break;
        number = number * base + value;
    }
    return digits ? number : -1;
}

uint32_t tally_of_word(enum tally_table table, struct slice word)
{
    char lower[MAX_WORD_LENGTH];
    uint32_t length = 0;
    for (; length < word.length && length < MAX_WORD_LENGTH; length++)
        lower[length] = to_lower(word.bytes[length]);
    return tally_named(table, (struct slice){lower, length});
}
