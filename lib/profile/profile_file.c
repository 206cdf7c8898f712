#include "profile/profile_file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "profile/format.h"
#include "profile/mistaken.h"

struct error *profile_save(const struct profile *profile, const char *path)
{
    /* A file that cannot be read back must not replace one that can. */
    for (guint i = 0; i < profile->processes->len; i++)
        TRY(error_wrap(process_profile_check(profile->processes->pdata[i]), "cannot save %s",
                       path));

    g_autoptr(GBytes) bytes = profile_encode(profile);
    size_t size;
    const void *data = g_bytes_get_data(bytes, &size);
    if (size > FORMAT_MAX_FILE_SIZE)
        return error_create("cannot save %s: the profile would be larger than 4 GiB", path);
    return file_replace(path, data, size);
}

/* As after `docker exec -t ... cat`. The checksum shows whether the result is the original. */
static bool load_with_line_feeds_restored(int fd, off_t size, GString *contents,
                                          struct profile **profile)
{
    return (uint64_t)size <= FORMAT_MAX_FILE_SIZE && contents->len >= MAGIC_SIZE &&
           memcmp(contents->str, FORMAT_MAGIC, MAGIC_SIZE) == 0 &&
           succeeded(file_read_up_to(fd, (uint64_t)size, contents)) &&
           restore_line_feeds(contents) &&
           succeeded(profile_decode(contents->str, contents->len, profile));
}

static struct error *read_and_decode(int fd, GString *contents, struct profile **profile)
{
    uint64_t file_size;
    TRY(file_read_up_to(fd, TELLING_SIZE, contents));
    TRY(profile_mistaken_for(contents));
    TRY(format_read_header(contents->str, contents->len, &file_size));
    /* One byte more shows whether the file goes on after its end. */
    TRY(file_read_up_to(fd, file_size + 1, contents));
    return profile_decode(contents->str, contents->len, profile);
}

static struct error *load_from(int fd, struct profile **profile)
{
    struct stat status;
    if (fstat(fd, &status) != 0 || fcntl(fd, F_SETFL, 0) != 0)
        return error_from_errno("read failed");
    if (S_ISDIR(status.st_mode))
        return error_create("a folder, not a profile; name a file in it");
    if (!S_ISREG(status.st_mode) && !S_ISFIFO(status.st_mode))
        return error_create("a device, not a memprof profile; `memprof list` shows the saved "
                            "profiles");

    g_autoptr(GString) contents = g_string_new(NULL);
    SCOPED(error) error = read_and_decode(fd, contents, profile);
    if (error && load_with_line_feeds_restored(fd, status.st_size, contents, profile))
        return NULL;
    return g_steal_pointer(&error);
}

struct error *profile_load(const char *path, struct profile **profile)
{
    /* Without O_NONBLOCK, opening a named pipe that has no writer would wait for ever. */
    SCOPED_FD fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    if (fd < 0)
        return error_from_errno("cannot open %s", path);
    return error_wrap(load_from(fd, profile), "%s", path);
}

bool profile_is_at(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return false;
    char magic[MAGIC_SIZE];
    SCOPED_FD fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    return fd >= 0 && file_pread(fd, 0, magic, MAGIC_SIZE) &&
           memcmp(magic, FORMAT_MAGIC, MAGIC_SIZE) == 0;
}
