#include "base/log.h"

#include <errno.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/escape.h"

/* Escaping can make four bytes of one. */
#define MAX_TEXT_LENGTH ((LOG_MAX_LINE_LENGTH - 64) / 4)

G_LOCK_DEFINE_STATIC(lines);
static void (*writer)(const char *line);
static GQueue lines = G_QUEUE_INIT;
static unsigned deferrals;

void log_set_writer(void (*write)(const char *line))
{
    writer = write;
}

void log_start(void (*write)(const char *line))
{
    log_set_writer(write);
    struct utsname system = {0};
    uname(&system);
    log_debug("memprof %s on %s %s %s, as pid %d of user %u", MEMPROF_VERSION, system.sysname,
              system.release, system.machine, getpid(), geteuid());
}

bool log_is_on(void)
{
    return writer != NULL;
}

/* The time is that of the event, since the line may be written much later. */
static char *line_of(const char *text)
{
    uint64_t now = clock_unix();
    g_autoptr(GDateTime) time = g_date_time_new_from_unix_utc((gint64)(now / SECONDS(1)));
    g_autofree char *seconds = g_date_time_format(time, "%Y-%m-%dT%H:%M:%S");
    g_autofree char *start = g_strndup(text, MAX_TEXT_LENGTH);
    g_autofree char *escaped = text_for_terminal(start);
    return g_strdup_printf("[%s.%03uZ] %s%s", seconds,
                           (unsigned)(now % SECONDS(1) / MILLISECONDS(1)), escaped,
                           text[strlen(start)] ? "..." : "");
}

/* Takes `line`, which may be NULL. The lock is never held while writing, since that can block. */
static void add_and_write(char *line, int change_in_deferrals)
{
    int saved_errno = errno;
    G_LOCK(lines);
    deferrals += (unsigned)change_in_deferrals;
    if (line)
        g_queue_push_tail(&lines, line);
    if (lines.length > LOG_MAX_WAITING_LINES)
        g_free(g_queue_pop_head(&lines));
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
    int saved_errno = errno;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    add_and_write(line_of(text), 0);
    errno = saved_errno;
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
