#include "base/log.h"

#include <errno.h>

G_LOCK_DEFINE_STATIC(lines);
static void (*writer)(const char *line);
static GQueue lines = G_QUEUE_INIT;
static unsigned deferrals;

void log_set_writer(void (*write)(const char *line))
{
    writer = write;
}

bool log_is_on(void)
{
    return writer != NULL;
}

/* Takes `line`, which may be NULL. The lock is never held while writing, since that can block. */
static void add_and_write(char *line, int change_in_deferrals)
{
    int saved_errno = errno;
    G_LOCK(lines);
    deferrals += (unsigned)change_in_deferrals;
    if (line)
        g_queue_push_tail(&lines, line);
    while (!deferrals && (line = g_queue_pop_head(&lines))) {
        G_UNLOCK(lines);
        if (writer)
            writer(line);
        g_free(line);
        G_LOCK(lines);
    }
    G_UNLOCK(lines);
    errno = saved_errno;
}

void log_debug(const char *format, ...)
{
    if (!writer)
        return;
    va_list arguments;
    va_start(arguments, format);
    add_and_write(g_strdup_vprintf(format, arguments), 0);
    va_end(arguments);
}

bool log_if_error(struct error *error, const char *format, ...)
{
    if (error && writer) {
        va_list arguments;
        va_start(arguments, format);
        g_autofree char *attempt = g_strdup_vprintf(format, arguments);
        va_end(arguments);
        log_debug("%s: %s", attempt, error->message);
    }
    return succeeded(error);
}

void log_defer(void)
{
    add_and_write(NULL, 1);
}

void log_resume(void)
{
    add_and_write(NULL, -1);
}
