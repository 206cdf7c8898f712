#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/scope.h"

struct error *file_read_up_to(int fd, uint64_t wanted, GString *contents)
{
    while (contents->len < wanted) {
        char block[65536];
        ssize_t length = read(fd, block, MIN(sizeof(block), wanted - contents->len));
        if (length == 0)
            break;
        if (length > 0)
            g_string_append_len(contents, block, length);
        else if (errno != EINTR)
            return error_from_errno("read failed");
    }
    return NULL;
}

struct error *file_read_fd(int fd, char **data, size_t *size)
{
    g_autoptr(GString) contents = g_string_new(NULL);
    TRY(file_read_up_to(fd, UINT64_MAX, contents));
    if (size)
        *size = contents->len;
    *data = g_string_free(g_steal_pointer(&contents), FALSE);
    return NULL;
}

struct error *file_read(int dir_fd, const char *path, char **data, size_t *size)
{
    SCOPED_FD fd = openat(dir_fd, path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd < 0)
        return error_from_errno("cannot open %s", path);
    return error_wrap(file_read_fd(fd, data, size), "%s", path);
}

static bool transfer(int fd, uint64_t offset, char *into, const char *from, size_t size)
{
    for (size_t done = 0; done < size;) {
        off_t position = (off_t)(offset + done);
        ssize_t length = into ? pread(fd, into + done, size - done, position)
                              : pwrite(fd, from + done, size - done, position);
        if (length == 0)
            errno = ESRCH;
        if (length > 0)
            done += (size_t)length;
        else if (errno != EINTR)
            return false;
    }
    return true;
}

bool file_pread(int fd, uint64_t offset, void *buffer, size_t size)
{
    return transfer(fd, offset, buffer, NULL, size);
}

bool file_pwrite(int fd, uint64_t offset, const void *buffer, size_t size)
{
    return transfer(fd, offset, NULL, buffer, size);
}

static struct error *create_beside(const char *path, char **temporary, int *fd)
{
    /* A rename would put a plain file in place of /dev/null or of a link. */
    struct stat status;
    if (lstat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return error_create("cannot write %s: it exists and is not a regular file", path);
    *temporary = g_strdup_printf("%s.tmp-XXXXXX", path);
    *fd = mkostemp(*temporary, O_CLOEXEC);
    return *fd < 0 ? error_from_errno("cannot write %s", path) : NULL;
}

struct error *file_replace_with(const char *path, void (*write)(FILE *out, void *context),
                                void *context)
{
    g_autofree char *temporary = NULL;
    SCOPED_FD fd = -1;
    TRY(create_beside(path, &temporary, &fd));
    FILE *out = fdopen(fd, "w");
    if (out)
        write(out, context);
    struct error *error = NULL;
    if (!out || fflush(out) != 0 || ferror(out) || fdatasync(fd) != 0 ||
        rename(temporary, path) != 0) {
        error = error_from_errno("cannot write %s", path);
        unlink(temporary);
    }
    if (out) {
        fd_steal(&fd);
        (void)fclose(out);
    }
    return error;
}

static void write_bytes(FILE *out, void *bytes)
{
    (void)!fwrite(g_bytes_get_data(bytes, NULL), 1, g_bytes_get_size(bytes), out);
}

struct error *file_replace(const char *path, const void *data, size_t size)
{
    g_autoptr(GBytes) bytes = g_bytes_new_static(data, size);
    return file_replace_with(path, write_bytes, bytes);
}

struct error *file_check_replaceable(const char *path)
{
    g_autofree char *temporary = NULL;
    SCOPED_FD fd = -1;
    TRY(create_beside(path, &temporary, &fd));
    unlink(temporary);
    return NULL;
}
