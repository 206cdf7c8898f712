#include "base/escape.h"

#include <glib.h>
#include <stdbool.h>

static bool disturbs_terminal(gunichar character)
{
    GUnicodeType type = g_unichar_type(character);
    return type == G_UNICODE_CONTROL || type == G_UNICODE_FORMAT ||
           type == G_UNICODE_LINE_SEPARATOR || type == G_UNICODE_PARAGRAPH_SEPARATOR;
}

static char *escape(const char *bytes, bool for_terminal)
{
    GString *text = g_string_new(NULL);
    while (*bytes) {
        gunichar character = g_utf8_get_char_validated(bytes, -1);
        if (g_unichar_validate(character) && !(for_terminal && disturbs_terminal(character))) {
            g_string_append_unichar(text, character);
            bytes = g_utf8_next_char(bytes);
        } else {
            g_string_append_printf(text, "\\x%02X", (unsigned char)*bytes++);
        }
    }
    return g_string_free(text, FALSE);
}

char *text_to_utf8(const char *bytes)
{
    return escape(bytes, false);
}

char *text_for_terminal(const char *bytes)
{
    return escape(bytes, true);
}
