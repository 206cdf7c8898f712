#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/draft.h"
#include "base/fault.h"

/* The room guard's timer cannot interrupt a read or a write, so each one is kept this small. */
#define MAX_TRANSFER ((size_t)1 << 20)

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
        size_t part = MIN(size - done, MAX_TRANSFER);
        ssize_t length =
            into ? pread(fd, into + done, part, position) : pwrite(fd, from + done, part, position);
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

char *fd_path(int fd)
{
    return g_strdup_printf("/proc/self/fd/%d", fd);
}

int fd_reopen(int fd, int flags)
{
    g_autofree char *path = fd_path(fd);
    return open(path, flags | O_CLOEXEC);
}

int fd_create_unnamed(int dir_fd, const char *path)
{
    errno = EISDIR;
    int fd = fault_is_set("no-tmpfile")
                 ? -1
                 : openat(dir_fd, path, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    /* A kernel that does not know the flag sees a folder being opened for writing. */
    if (fd < 0 && errno == EISDIR)
        errno = EOPNOTSUPP;
    return fd;
}

bool standard_streams_to_null(void)
{
    int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    return dup2(nothing, STDIN_FILENO) >= 0 && dup2(nothing, STDOUT_FILENO) >= 0 &&
           dup2(nothing, STDERR_FILENO) >= 0;
}

int fd_reopen_if_regular(int path_fd)
{
    SCOPED_FD found = path_fd;
    struct stat status;
    bool is_regular = found >= 0 && fstat(found, &status) == 0 && S_ISREG(status.st_mode);
    return is_regular ? fd_reopen(found, O_RDONLY | O_NONBLOCK) : -1;
}

uint64_t file_bytes_in_memory(int fd)
{
    struct statfs filesystem;
    struct stat status;
    bool is_memory = fd >= 0 && fstatfs(fd, &filesystem) == 0 &&
                     (filesystem.f_type == TMPFS_MAGIC || filesystem.f_type == RAMFS_MAGIC);
    return is_memory && fstat(fd, &status) == 0 ? (uint64_t)status.st_size : 0;
}

struct error *file_replace_with(const char *path, void (*write)(FILE *out, void *context),
                                void *context)
{
    SCOPED(draft) draft = NULL;
    TRY(draft_create(path, DRAFT_PRIVATE, &draft));
    write(draft_stream(draft), context);
    return draft_commit(draft);
}

static void write_bytes(FILE *out, void *bytes)
{
    size_t size;
    const char *data = g_bytes_get_data(bytes, &size);
    for (size_t done = 0; done < size && !ferror(out); done += MAX_TRANSFER)
        (void)!fwrite(data + done, 1, MIN(size - done, MAX_TRANSFER), out);
}

struct error *file_replace(const char *path, const void *data, size_t size)
{
    g_autoptr(GBytes) bytes = g_bytes_new_static(data, size);
    return file_replace_with(path, write_bytes, bytes);
}

struct error *file_check_replaceable(const char *path)
{
    SCOPED(draft) draft = NULL;
    return draft_create(path, DRAFT_PRIVATE, &draft);
}
