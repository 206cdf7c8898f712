#include "cli/messages.h"

#include <errno.h>
#include <string.h>

#include "base/escape.h"
#include "cli/options.h"
#include "cli/progress.h"
#include "render/terminal.h"

static enum style style_of(const char *message)
{
    if (g_str_has_prefix(message, "memprof: warning: "))
        return STYLE_WARNING;
    return g_str_has_prefix(message, "Next: ") ? STYLE_DIM : STYLE_PLAIN;
}

/* Gives the errno of the first failure, which a later call could not tell, or 0. */
static int flush_stdout(void)
{
    static int failure;
    if (!failure && (fflush(stdout) != 0 || ferror(stdout)))
        failure = errno ? errno : EIO;
    return failure;
}

void say(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *line = text_for_terminal(message);
    progress_clear();
    /* Both streams may lead to one pipe, where this must come after all that was written before. */
    flush_stdout();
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

char *shell_file(const char *path)
{
    g_autofree char *word = shell_word(path);
    return g_strconcat(is_number(path) || *path == '-' ? "./" : "", word, NULL);
}

bool can_read_again(const char *operand)
{
    return is_number(operand) ||
           (!g_str_equal(operand, "-") && g_file_test(operand, G_FILE_TEST_IS_REGULAR));
}

struct error *flush_output(void)
{
    errno = flush_stdout();
    return errno ? error_from_errno("cannot write the output") : NULL;
}
