#include "heap/labels.h"

#include <glib.h>
#include <string.h>

#define MAX_NAME_LENGTH 64
#define MAX_WORD_LENGTH 20
#define MAX_DIGITS 2
#define MAX_CONSONANTS_IN_A_ROW 6

static bool is_plausible_word(const char *word, size_t length)
{
    size_t consonants = 0;
    size_t hexadecimal = 0;
    for (size_t i = 0; i < length; i++) {
        consonants = strchr("aeiouy", g_ascii_tolower(word[i])) ? 0 : consonants + 1;
        hexadecimal += g_ascii_isxdigit(word[i]);
        if (consonants > MAX_CONSONANTS_IN_A_ROW)
            return false;
    }
    return length <= MAX_WORD_LENGTH && (length < 8 || hexadecimal < length);
}

/* A name is words joined by punctuation or in CamelCase. A random token has many short "words". */
bool looks_like_name(const char *key)
{
    size_t length = strlen(key);
    if (length == 0 || length > MAX_NAME_LENGTH || !(g_ascii_isalpha(*key) || strchr("_@", *key)))
        return false;
    size_t digits = 0;
    size_t humps = 0;
    size_t start = 0;
    for (size_t i = 0; i <= length; i++) {
        bool hump = i > 0 && g_ascii_isupper(key[i]) && g_ascii_islower(key[i - 1]);
        digits += g_ascii_isdigit(key[i]);
        humps += hump;
        if (g_ascii_isalnum(key[i]) && !hump)
            continue;
        if (!(hump || strchr("_.:-?!", key[i]) || i == 0) ||
            !is_plausible_word(key + start, i - start))
            return false;
        start = hump ? i : i + 1;
    }
    return digits <= MAX_DIGITS && humps * 5 <= length;
}

char *label_of_key(const char *key, bool is_symbol, bool show_any)
{
    if (!show_any && !looks_like_name(key))
        return NULL;
    bool is_bare = is_symbol && *key && !g_ascii_isdigit(*key) &&
                   !key[strspn(key, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_@?!")];
    const char *quote = is_bare ? "" : "\"";
    return g_strconcat("[", is_symbol ? ":" : "", quote, key, quote, "]", NULL);
}

char *label_of_fiber_local(const char *key, bool show_any)
{
    g_autofree char *label = label_of_key(key, true, show_any);
    return g_strconcat("Thread.current", label ? label : "[*]", NULL);
}
