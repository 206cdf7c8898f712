#include "profile/profile_file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/log.h"
#include "profile/format.h"
#include "profile/sniff.h"

static void write_profile(FILE *out, void *profile)
{
    format_write(profile, out);
}

struct error *profile_save(const struct profile *profile, const char *path)
{
    /* A file that cannot be read back must not replace one that can. */
    TRY(error_wrap(profile_check(profile), "cannot save %s", path));
    if (format_size(profile) > FORMAT_MAX_FILE_SIZE)
        return error_create("cannot save %s: the profile would be larger than 4 GiB", path);
    return file_replace_with(path, write_profile, (void *)profile);
}

/* As after `docker exec -t ... cat`. The checksum shows whether the result is the original. */
static bool load_with_line_feeds_restored(int fd, off_t size, GString *contents,
                                          struct profile **profile)
{
    return (uint64_t)size <= FORMAT_MAX_FILE_SIZE && contents->len >= MAGIC_SIZE &&
           memcmp(contents->str, FORMAT_MAGIC, MAGIC_SIZE) == 0 &&
           log_if_error(file_read_up_to(fd, (uint64_t)size, contents), "rereading the profile") &&
           restore_line_feeds(contents) &&
           log_if_error(profile_decode(contents->str, contents->len, profile),
                        "decoding the profile without its carriage returns");
}

/* Leaves the descriptor's position as it was. */
static struct error *read_in_place(int fd, uint64_t size, enum profile_part part,
                                   struct profile **profile)
{
    off_t position = lseek(fd, 0, SEEK_CUR);
    SCOPED_FD copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    FILE *file = copy < 0 ? NULL : fdopen(copy, "r");
    if (!file)
        return error_from_errno("read failed");
    fd_steal(&copy);
    struct error *error = format_read(file, size, part, profile);
    (void)fclose(file);
    lseek(fd, position, SEEK_SET);
    return error;
}

static struct error *read_and_decode(int fd, const struct stat *status, enum profile_part part,
                                     GString *contents, struct profile **profile)
{
    uint64_t file_size;
    TRY(file_read_up_to(fd, SNIFF_SIZE, contents));
    TRY(profile_sniff(contents));
    TRY(format_read_header(contents->str, contents->len, &file_size));
    if (S_ISREG(status->st_mode))
        return read_in_place(fd, (uint64_t)status->st_size, part, profile);
    /* One byte more shows whether the file goes on after its end. */
    TRY(file_read_up_to(fd, file_size + 1, contents));
    return profile_decode(contents->str, contents->len, profile);
}

static struct error *load_from(int fd, enum profile_part part, struct profile **profile)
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
    SCOPED(error) error = read_and_decode(fd, &status, part, contents, profile);
    if (error && load_with_line_feeds_restored(fd, status.st_size, contents, profile)) {
        log_debug("the profile is whole without the carriage returns that a terminal added");
        return NULL;
    }
    return g_steal_pointer(&error);
}

struct error *profile_load(const char *path, struct profile **profile)
{
    return profile_load_part(path, PROFILE_WHOLE, profile);
}

struct error *profile_load_part(const char *path, enum profile_part part, struct profile **profile)
{
    /* Without O_NONBLOCK, opening a named pipe that has no writer would wait for ever. */
    SCOPED_FD fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    if (fd < 0)
        return error_from_errno("cannot open %s", path);
    TRY(error_wrap(load_from(fd, part, profile), "%s", path));
    if (part == PROFILE_WHOLE)
        log_debug("loaded the profile %s; processes: %u", path, (*profile)->processes->len);
    return NULL;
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
