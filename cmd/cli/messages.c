#include "cli/messages.h"

#include <string.h>

#include "base/escape.h"
#include "cli/progress.h"
#include "render/terminal.h"

static enum style style_of(const char *message)
{
    if (g_str_has_prefix(message, "memprof: warning: "))
        return STYLE_WARNING;
    return g_str_has_prefix(message, "Next: ") ? STYLE_DIM : STYLE_PLAIN;
}

void say(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *line = text_for_terminal(message);
    progress_clear();
    struct terminal terminal = terminal_of(stderr);
    if (terminal.width)
        terminal_line(&terminal, NULL, style_of(line), "%s", line);
    else
        fprintf(stderr, "%s\n", line); /* In one write, since others may share the stream. */
}

void say_warning(const char *sentence)
{
    say("memprof: warning: %s", sentence);
}

void say_warnings(const GPtrArray *sentences)
{
    for (guint i = 0; i < sentences->len; i++)
        say_warning(sentences->pdata[i]);
}

char *shell_word(const char *text)
{
    bool plain = *text && !text[strspn(text, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "+,-./:@_")];
    return plain ? g_strdup(text) : g_shell_quote(text);
}

struct error *flush_output(void)
{
    if (fflush(stdout) == 0 && !ferror(stdout))
        return NULL;
    return error_from_errno("cannot write the output");
}
