#include "keeper/keeper_log.h"

#include <fcntl.h>
#include <string.h>

#include "base/file.h"
#include "base/log.h"
#include "recording/store.h"

/* A full log keeps this much of its start, which says what is recorded, and as much of its end. */
#define KEPT_BYTES ((size_t)2 * LOG_MAX_LINE_LENGTH)
#define GAP "(lines were dropped here)\n"

static int log_fd = -1;

static void append(const char *text, size_t size)
{
    (void)!write(log_fd, text, size);
}

/* In place, so that it needs no free space and cannot bring back a log that was removed. */
static bool drop_middle(size_t size)
{
    g_autofree char *start = g_malloc(2 * KEPT_BYTES);
    char *end = start + KEPT_BYTES;
    if (!file_pread(log_fd, 0, start, KEPT_BYTES) ||
        !file_pread(log_fd, size - KEPT_BYTES, end, KEPT_BYTES))
        return false;
    const char *gap = memmem(start, KEPT_BYTES, "\n" GAP, strlen("\n" GAP));
    const char *last_of_start = gap ? gap : memrchr(start, '\n', KEPT_BYTES);
    const char *before_end = memchr(end, '\n', KEPT_BYTES);
    if (!last_of_start || !before_end || ftruncate(log_fd, last_of_start + 1 - start) != 0)
        return false;
    append(GAP, strlen(GAP));
    append(before_end + 1, (size_t)(end + KEPT_BYTES - before_end - 1));
    return true;
}

static void write_line(const char *line)
{
    g_autofree char *text = g_strconcat(line, "\n", NULL);
    off_t size = lseek(log_fd, 0, SEEK_END);
    if (size >= 0 &&
        ((size_t)size + strlen(text) <= KEEPER_LOG_MAX_BYTES || drop_middle((size_t)size)))
        append(text, strlen(text));
}

void keeper_log_start(uint64_t id)
{
    /* O_EXCL refuses a link or a pipe that was planted there. */
    g_autofree char *path = store_log_path(id);
    log_fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC, 0600);
    if (log_fd >= 0)
        log_start(write_line);
}

void keeper_log_last_words(const char *text)
{
    append(text, strlen(text));
}
