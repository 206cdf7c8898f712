#include "watch/state.h"

void watch_event(const struct watch *watch, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *sentence = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    watch->options->event(sentence);
}

void watch_event_of(const struct watch *watch, pid_t pid, const char *title, const char *format,
                    ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *rest = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    watch_event(watch, "process %d (%s) %s", pid, title, rest);
}
