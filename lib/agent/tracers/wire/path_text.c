/*
 * Tokens have no one shape, so this recognises words instead, and hides all else. It counts a
 * part's oddities: what is usual in random text and rare in names. Nearly every random token has
 * capitals, so a part with any is allowed fewer oddities, and must be in camelCase or all in
 * capitals.
 */
#include "agent/tracers/wire/path_text.h"

#define MAX_PART 64
#define MAX_SHORT_PART 3 /* too short to be a secret */
#define MAX_ABBREVIATION 4
#define MAX_VERSION_DIGITS 3 /* sha256 */
#define MAX_NUMBER_DIGITS 4  /* report-2024 */
#define MIN_HEX_TOKEN 6
#define MIN_LONG_PART 16
#define DIGITS_IN_LONG_TOKEN 3
#define REJECTED MAX_PART /* more oddities than any part is allowed */

/* For each letter from a to z, those that often follow it within an English word. */
static const char usual_followers[26][23] = {
    "bcdfgiklmnprstuvwxy",
    "aeilorsuy",
    "acehiklortuy",
    "adeilorsuy",
    "abcdefglmnpqrstvwxy",
    "aefilortuy",
    "aeghilnorsu",
    "aeiortu",
    "abcdefgklmnoprstvxz",
    "aeosu",
    "aeisu",
    "adeiklostuy",
    "abeimnopsu",
    "acdefgiknostuvy",
    "abcdfgijklmnoprstuvwx",
    "adehiloprstuy",
    "u",
    "acdegiklmnorstuvy",
    "acehikopstuy",
    "acehilorstuy",
    "abcdegilmnprst",
    "aeio",
    "aehinors",
    "aeipt",
    "elmnops",
    "aeio",
};

/* Words that those rules would find odd. Each is between spaces. */
static const char known_words[] =
    " ajax api as at by cdn cgi cms cpu css csv db dns faq ftp gif gpg gql graphql html http"
    " https id ids if in io ip is jpeg jpg js json jwks jwt kb ldap me mfa my mysql nginx no"
    " oauth of oidc ok on or os otp pdf php png qr queue queues readme rpc rss saml sdk sidekiq"
    " sms smtp sql ssh ssl sso svg tls to totp txt ui up uri url urls us utf uuid video videos"
    " www xlsx xml xmlrpc yaml ";

static bool is_upper(char c)
{
    return c >= 'A' && c <= 'Z';
}

static bool is_lower(char c)
{
    return c >= 'a' && c <= 'z';
}

static bool is_hex(char c)
{
    return is_digit(c) || (to_lower(c) >= 'a' && to_lower(c) <= 'f');
}

static int hex_value(char c)
{
    return is_digit(c) ? c - '0' : to_lower(c) - 'a' + 10;
}

static bool is_alphanumeric(char c)
{
    return is_letter(c) || is_digit(c);
}

/* How many of the first characters pass the test. */
static uint32_t span(struct slice text, bool (*test)(char))
{
    uint32_t length = 0;
    while (length < text.length && test(text.bytes[length]))
        length++;
    return length;
}

static uint32_t count(struct slice text, bool (*test)(char))
{
    uint32_t found = 0;
    for (uint32_t i = 0; i < text.length; i++)
        found += test(text.bytes[i]);
    return found;
}

static struct slice take(struct slice *rest, uint32_t length)
{
    struct slice taken = {rest->bytes, length};
    *rest = slice_from(*rest, length);
    return taken;
}

static bool is_known(struct slice word)
{
    for (const char *space = known_words; space[1]; space++) {
        if (*space != ' ')
            continue;
        uint32_t same = 0;
        while (same < word.length && space[1 + same] == to_lower(word.bytes[same]))
            same++;
        if (same == word.length && space[1 + same] == ' ')
            return true;
    }
    return false;
}

/* Rare pairs of letters, long runs of consonants or vowels, and having no vowel. */
static uint32_t spelling_oddities(struct slice word)
{
    uint32_t oddities = 0, consonants = 0, vowels = 0;
    for (uint32_t i = 0; i < word.length; i++) {
        char c = to_lower(word.bytes[i]);
        bool is_vowel = is_one_of(c, i ? "aeiouy" : "aeiou");
        vowels = is_vowel && c != 'y' ? vowels + 1 : 0;
        consonants = is_vowel ? 0 : consonants + 1;
        oddities += (i && !is_one_of(c, usual_followers[to_lower(word.bytes[i - 1]) - 'a'])) ||
                    consonants > 4 || vowels > 3;
    }
    return oddities + (consonants == word.length);
}

static uint32_t word_oddities(struct slice word, bool is_mixed_case)
{
    uint32_t oddities = spelling_oddities(word);
    bool is_short = word.length < 3;
    bool is_acronym = word.length > 1 && is_upper(word.bytes[1]);
    if (is_mixed_case)
        oddities += is_short || is_acronym ? 2 : 0;
    else if (word.length <= MAX_ABBREVIATION)
        oddities = oddities > 0;
    return oddities && is_known(word) ? 0 : oddities;
}

/* Splits as in get|HTML|Page. */
static uint32_t word_length(struct slice text)
{
    uint32_t capitals = span(text, is_upper);
    uint32_t small = span(slice_from(text, capitals), is_lower);
    return capitals > 1 ? capitals - (small > 0) : capitals + small;
}

/* `run` is letters and digits. A word may end in a version, as oauth2 does. */
static uint32_t run_oddities(struct slice run, bool is_mixed_case)
{
    if (span(run, is_digit) == run.length)
        return run.length > MAX_NUMBER_DIGITS ? REJECTED : run.length > 0;
    if (span(run, is_hex) == run.length && run.length >= MIN_HEX_TOKEN)
        return REJECTED;
    uint32_t oddities = 0;
    while (run.length) {
        uint32_t digits = take(&run, span(run, is_digit)).length;
        if (digits > MAX_VERSION_DIGITS)
            return REJECTED;
        if (digits) {
            oddities += run.length > 0 || is_mixed_case;
            continue;
        }
        struct slice word = take(&run, word_length(run));
        /* As in v1 and logo@2x. */
        bool is_unit =
            slice_is(word, "v") ? span(run, is_digit) : slice_is(word, "x") && !is_mixed_case;
        oddities += is_unit ? 0 : word_oddities(word, is_mixed_case);
    }
    return oddities;
}

static uint32_t part_oddities(struct slice part, bool is_mixed_case)
{
    uint32_t oddities = 0;
    for (; part.length; part = slice_from(part, 1)) {
        oddities += run_oddities(take(&part, span(part, is_alphanumeric)), is_mixed_case);
        if (part.length && !is_one_of(part.bytes[0], "-_+ ~:,@$*()"))
            return REJECTED;
    }
    return oddities;
}

/* en-US */
static bool is_locale(struct slice part)
{
    return part.length == 5 && span(part, is_lower) == 2 && is_one_of(part.bytes[2], "-_") &&
           span(slice_from(part, 3), is_upper) == 2;
}

static bool is_readable_part(struct slice part)
{
    /* A number, or a number with a title after it. */
    uint32_t leading = span(part, is_digit);
    if (leading && (leading == part.length || part.bytes[leading] == '-'))
        return false;
    if (part.length <= MAX_SHORT_PART || is_locale(part))
        return true;
    uint32_t digits = count(part, is_digit);
    if ((digits && span(part, is_hex) == part.length) ||
        (part.length >= MIN_LONG_PART && digits >= DIGITS_IN_LONG_TOKEN))
        return false;
    if (count(part, is_upper))
        return part_oddities(part, count(part, is_lower) > 0) <= part.length / 12;
    /* The shortest are often like i18n. */
    return part_oddities(part, false) <=
           (part.length <= MAX_ABBREVIATION ? 3 : 1 + part.length / 9);
}

/* Takes one character, which may be percent-encoded. */
static char take_decoded(struct slice *rest)
{
    bool is_encoded = rest->bytes[0] == '%' && rest->length >= 3 && is_hex(rest->bytes[1]) &&
                      is_hex(rest->bytes[2]);
    struct slice taken = take(rest, is_encoded ? 3 : 1);
    return is_encoded ? (char)(hex_value(taken.bytes[1]) << 4 | hex_value(taken.bytes[2]))
                      : taken.bytes[0];
}

static bool is_readable_encoded(struct slice encoded)
{
    char bytes[MAX_PART];
    uint32_t length = 0;
    while (encoded.length && length < MAX_PART)
        bytes[length++] = take_decoded(&encoded);
    return !encoded.length && is_readable_part((struct slice){bytes, length});
}

static bool is_in_part(char c)
{
    return c != '/' && c != '.';
}

uint32_t path_normalise(struct slice path, bool is_cut, char *out, uint32_t room)
{
    uint32_t length = 0;
    while (path.length && length < room) {
        struct slice part = take(&path, span(path, is_in_part));
        /* The start of a token can pass for a word. */
        if ((is_cut && !path.length) || !is_readable_encoded(part))
            part = SLICE(":id");
        for (uint32_t i = 0; i < part.length && length < room; i++)
            out[length++] = part.bytes[i];
        if (path.length && length < room)
            out[length++] = *take(&path, 1).bytes;
    }
    return length;
}
