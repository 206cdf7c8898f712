#include "agent/tracers/slice.h"

#define MOST_DIGITS 15
#define LONGEST_WORD 32

struct label label_take_word(struct label *rest)
{
    while (rest->length && *rest->bytes == ' ')
        *rest = label_from(*rest, 1);
    struct label word = {rest->bytes, 0};
    while (word.length < rest->length && !is_one_of(word.bytes[word.length], " \r\n"))
        word.length++;
    *rest = label_from(*rest, word.length);
    return word;
}

int64_t label_number(struct label label, unsigned base)
{
    int64_t number = 0;
    uint32_t digits = 0;
    for (; digits < label.length && digits < MOST_DIGITS; digits++) {
        char c = to_lower(label.bytes[digits]);
        unsigned value = is_digit(c)    ? (unsigned)(c - '0')
                         : is_letter(c) ? (unsigned)(c - 'a' + 10)
                                        : base;
        if (value >= base)
            break;
        number = number * base + value;
    }
    return digits ? number : -1;
}

uint32_t tally_of_word(enum tally_table table, struct label word)
{
    char lower[LONGEST_WORD];
    uint32_t length = 0;
    for (; length < word.length && length < LONGEST_WORD; length++)
        lower[length] = to_lower(word.bytes[length]);
    return tally_named(table, (struct label){lower, length});
}
