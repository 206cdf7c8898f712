#include "heap/dump_repair.h"

#include <stdbool.h>
#include <string.h>

#include "heap/dump_line.h"

/* Where the text starts, if one of the members that Ruby may leave unescaped starts at `at`. */
static const char *raw_text_at(const char *at)
{
    static const char *const starts[] = {
        ", \"file\":\"", ", \"method\":\"",    ", \"name\":\"",      ", \"real_class_name\":\"",
        ", \"mid\":\"",  ", \"called_id\":\"", ", \"edge_name\":\"", ", \"struct\":\""};
    for (size_t i = 0; *at == ',' && i < G_N_ELEMENTS(starts); i++) {
        if (g_str_has_prefix(at, starts[i]))
            return at + strlen(starts[i]);
    }
    return NULL;
}

/* The quote that closes a text is the first with another member, or the line's end, after it. */
static const char *closing_quote(const char *text)
{
    for (const char *at = text; (at = strchr(at, '"')); at++) {
        if (at[1] == '}' && !at[2 + strspn(at + 2, " \r")])
            return at;
        if (!g_str_has_prefix(at, "\", \""))
            continue;
        size_t key = strspn(at + 4, "abcdefghijklmnopqrstuvwxyz_");
        if (key && g_str_has_prefix(at + 4 + key, "\":"))
            return at;
    }
    return NULL;
}

/* Newer Rubies do escape some of those members. */
static bool is_escaped(const char *text, const char *end)
{
    for (const char *at = text; at < end; at++) {
        if (*at == '"' || (unsigned char)*at < ' ')
            return false;
        if (*at == '\\' &&
            (++at == end || !(strchr("\"\\/bfnrt", *at) || g_str_has_prefix(at, "u00"))))
            return false;
    }
    return true;
}

GString *dump_line_escaped(const GString *line)
{
    g_autoptr(GString) escaped = g_string_sized_new(line->len);
    for (const char *at = line->str; *at;) {
        const char *text = raw_text_at(at);
        if (!text) {
            g_string_append_c(escaped, *at++);
            continue;
        }
        const char *end = closing_quote(text);
        if (!end)
            return NULL;
        g_string_append_len(escaped, at, text - 1 - at);
        if (is_escaped(text, end))
            g_string_append_len(escaped, text - 1, end - text + 2);
        else
            dump_append_quoted(escaped, text, (size_t)(end - text));
        at = end + 1;
    }
    return g_str_equal(escaped->str, line->str) ? NULL : g_steal_pointer(&escaped);
}
