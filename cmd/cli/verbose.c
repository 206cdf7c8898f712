#include "cli/verbose.h"

#include <string.h>
#include <unistd.h>

#include "base/log.h"
#include "cli/progress.h"

static GAsyncQueue *waiting; /* char *; an empty line ends the thread */
static GThread *background;

/* One write() a line. It bypasses the stream `stderr`, whose lock a blocked thread would hold. */
static void put_line(const char *line)
{
    g_autofree char *text = g_strdup_printf("memprof: %s\n", line);
    (void)!write(STDERR_FILENO, text, strlen(text));
}

static void write_line(const char *line)
{
    progress_clear();
    put_line(line);
}

void verbose_start(const char *command_line)
{
    log_start(write_line);
    log_debug("command line: memprof %s", command_line);
}

static void queue_line(const char *line)
{
    g_async_queue_push(waiting, g_strdup(line));
    if (g_async_queue_length(waiting) > LOG_MAX_WAITING_LINES)
        g_free(g_async_queue_try_pop(waiting));
}

static void *write_waiting_lines(G_GNUC_UNUSED void *unused)
{
    for (;;) {
        g_autofree char *line = g_async_queue_pop(waiting);
        if (!*line)
            return NULL;
        put_line(line);
    }
}

void verbose_begin_background(void)
{
    if (!log_is_on())
        return;
    waiting = g_async_queue_new();
    log_set_writer(queue_line);
    /* If no thread can be started, the lines wait until the end. */
    background = g_thread_try_new("memprof", write_waiting_lines, NULL, NULL);
}

void verbose_end_background(void)
{
    if (!waiting)
        return;
    log_set_writer(write_line);
    g_async_queue_push(waiting, g_strdup(""));
    if (background)
        g_thread_join(g_steal_pointer(&background));
    else
        write_waiting_lines(NULL);
    g_clear_pointer(&waiting, g_async_queue_unref);
}
