#include "messages.h"

#include "base/text.h"
#include "progress.h"

G_GNUC_PRINTF(2, 0) static void print_escaped(FILE *out, const char *format, va_list arguments)
{
    g_autofree char *line = g_strdup_vprintf(format, arguments);
    g_autofree char *escaped = text_for_terminal(line);
    progress_clear();
    fprintf(out, "%s\n", escaped);
}

void say(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_escaped(stderr, format, arguments);
    va_end(arguments);
}

void print_line(FILE *out, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_escaped(out, format, arguments);
    va_end(arguments);
}

void say_warnings(const GPtrArray *sentences)
{
    for (guint i = 0; i < sentences->len; i++)
        say("memprof: warning: %s", (const char *)sentences->pdata[i]);
}

struct error *flush_output(void)
{
    if (fflush(stdout) == 0 && !ferror(stdout))
        return NULL;
    return error_from_errno("cannot write the output");
}
