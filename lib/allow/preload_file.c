#include "allow/preload_file.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/draft.h"
#include "base/file.h"

#define FILE_NAME "allow.so"
/* The program may change its user, and its loader must still read the file. */
#define FOLDER_MODE 0755
#define FILE_MODE 0644

extern const uint8_t preload_blob[];
extern const uint64_t preload_blob_size;

static bool is_trusted(const struct stat *status)
{
    return status->st_uid == 0 || status->st_uid == geteuid();
}

static struct error *check_owners(const char *folder)
{
    g_autofree char *path = g_strdup(folder);
    for (char *end = path + strlen(path); end > path; end = strrchr(path, '/')) {
        *end = '\0';
        struct stat link;
        struct stat status;
        if (lstat(path, &link) == 0 && stat(path, &status) == 0 &&
            !(is_trusted(&link) && is_trusted(&status)))
            return error_create("%s belongs to another user", path);
    }
    return NULL;
}

static bool is_up_to_date(const char *path)
{
    SCOPED_FD fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    struct stat status;
    g_autofree uint8_t *bytes = g_malloc(preload_blob_size);
    return fd >= 0 && fstat(fd, &status) == 0 && is_trusted(&status) &&
           status.st_mode == (S_IFREG | FILE_MODE) && file_pread(fd, 0, bytes, preload_blob_size) &&
           memcmp(bytes, preload_blob, preload_blob_size) == 0;
}

static struct error *write_file(const char *folder, const char *path)
{
    if (mkdir(folder, FOLDER_MODE) == 0)
        chmod(folder, FOLDER_MODE);
    SCOPED(draft) draft = NULL;
    TRY(draft_create(path, DRAFT_PRIVATE, &draft));
    FILE *out = draft_stream(draft);
    if (fchmod(fileno(out), FILE_MODE) != 0 || fwrite(preload_blob, preload_blob_size, 1, out) != 1)
        return error_from_errno("cannot write %s", path);
    return draft_commit(draft);
}

static struct error *check_executable(const char *path)
{
    SCOPED_FD fd = open(path, O_RDONLY | O_CLOEXEC);
    void *code = mmap(NULL, preload_blob_size, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0);
    if (code == MAP_FAILED)
        return error_from_errno("%s cannot be loaded, as on a noexec mount", path);
    munmap(code, preload_blob_size);
    return NULL;
}

struct error *preload_file_provide(const char *folder, char **result)
{
    if (strpbrk(folder, " \t\n:$"))
        return error_create("LD_PRELOAD cannot name %s, which has a blank, a colon or a $", folder);
    g_autofree char *path = g_build_filename(folder, FILE_NAME, NULL);
    TRY(check_owners(folder));
    if (!is_up_to_date(path))
        TRY(write_file(folder, path));
    TRY(check_executable(path));
    *result = g_steal_pointer(&path);
    return NULL;
}
