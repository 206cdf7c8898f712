#include "base/draft.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/sendfile.h>

#include "base/destination.h"
#include "base/file.h"

#define COPY_BYTES (1U << 20)
#define PERMISSIONS 0777

enum placing {
    PLACE_BY_RENAME,
    PLACE_BY_COPY, /* the file can be written, but its folder cannot */
    PLACE_DIRECTLY,
};

struct draft {
    char *path;
    enum draft_kind kind;
    struct destination destination;
    enum placing placing;
    int fd;
    FILE *stream;
    char temporary[32]; /* its name in the folder, or "" while it has none */
};

static _Atomic(struct draft *) current;

static struct error *failure(const struct draft *draft)
{
    return error_from_errno("cannot write %s", draft->path);
}

static void choose_temporary_name(struct draft *draft)
{
    g_snprintf(draft->temporary, sizeof(draft->temporary), "memprof.tmp-%08x%08x", g_random_int(),
               g_random_int());
}

static void remove_temporary(struct draft *draft)
{
    if (*draft->temporary)
        unlinkat(draft->destination.folder, draft->temporary, 0);
    *draft->temporary = '\0';
}

static int create_in_folder(struct draft *draft)
{
    int folder = draft->destination.folder;
    int fd = fd_create_unnamed(folder, ".");
    if (fd >= 0 || errno != EOPNOTSUPP)
        return fd;
    choose_temporary_name(draft);
    return openat(folder, draft->temporary, O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, 0600);
}

static int reopen_existing(const struct draft *draft)
{
    return fd_reopen(draft->destination.existing, O_WRONLY | O_NOCTTY | O_TRUNC);
}

/*
 * After a failure to create or rename, which is in errno: whether to write over the old file. One
 * with several links is refused, since another user may have planted it.
 */
static bool may_overwrite(const struct draft *draft)
{
    const struct destination *to = &draft->destination;
    return draft->kind == DRAFT_OUTPUT && to->existing >= 0 && to->status.st_nlink == 1 &&
           (errno == EACCES || errno == EPERM || errno == EROFS || errno == EBUSY);
}

/* Another user who left a file in /tmp must not get to read the file that replaces it. */
static void inherit_access(const struct draft *draft)
{
    const struct stat *old = &draft->destination.status;
    struct stat folder;
    if (old->st_uid != geteuid() &&
        (fstat(draft->destination.folder, &folder) != 0 || folder.st_uid != old->st_uid))
        return;
    if (fchown(draft->fd, old->st_uid, old->st_gid) == 0)
        fchmod(draft->fd, old->st_mode & PERMISSIONS);
}

static struct error *open_draft(struct draft *draft)
{
    const struct destination *to = &draft->destination;
    bool is_output = draft->kind == DRAFT_OUTPUT;
    TRY(destination_find(draft->path, is_output, &draft->destination));
    if (to->existing >= 0 && (!S_ISREG(to->status.st_mode) || to->is_descriptor)) {
        if (!is_output)
            return error_create("cannot write %s: it exists and is not a regular file",
                                draft->path);
        draft->placing = PLACE_DIRECTLY;
        draft->fd = reopen_existing(draft);
        return draft->fd < 0 ? failure(draft) : NULL;
    }
    bool replaces_output = is_output && to->existing >= 0;
    /* rename() would replace even a read-only file, so check the permission here. */
    if (replaces_output && faccessat(to->folder, to->name, W_OK, 0) != 0 && errno == EACCES)
        return failure(draft);
    draft->fd = create_in_folder(draft);
    if (draft->fd < 0 && may_overwrite(draft)) {
        draft->placing = PLACE_BY_COPY;
        draft->fd = memfd_create("memprof-draft", MFD_CLOEXEC);
    }
    return draft->fd < 0 ? failure(draft) : NULL;
}

struct error *draft_create(const char *path, enum draft_kind kind, struct draft **result)
{
    SCOPED(draft) draft = g_new0(struct draft, 1);
    draft->path = g_strdup(path);
    draft->kind = kind;
    draft->fd = -1;
    TRY(open_draft(draft));
    draft->stream = fdopen(draft->fd, "w");
    if (!draft->stream)
        return failure(draft);
    current = draft;
    *result = g_steal_pointer(&draft);
    return NULL;
}

FILE *draft_stream(const struct draft *draft)
{
    return draft->stream;
}

static bool place_by_rename(struct draft *draft)
{
    const struct destination *to = &draft->destination;
    if (!*draft->temporary) {
        g_autofree char *link = fd_path(draft->fd);
        if (linkat(AT_FDCWD, link, to->folder, to->name, AT_SYMLINK_FOLLOW) == 0)
            return true;
        /* linkat() cannot replace a file, so link to a temporary name and rename that. */
        choose_temporary_name(draft);
        if (linkat(AT_FDCWD, link, to->folder, draft->temporary, AT_SYMLINK_FOLLOW) != 0)
            return false;
    }
    if (renameat(to->folder, draft->temporary, to->folder, to->name) != 0)
        return false;
    *draft->temporary = '\0';
    return true;
}

static struct error *place_by_copy(const struct draft *draft)
{
    SCOPED_FD to = reopen_existing(draft);
    off_t offset = 0;
    for (ssize_t copied = 1; copied;) {
        copied = to < 0 ? -1 : TEMP_FAILURE_RETRY(sendfile(to, draft->fd, &offset, COPY_BYTES));
        if (copied < 0)
            return failure(draft);
    }
    return NULL;
}

struct error *draft_commit(struct draft *draft)
{
    if (fflush(draft->stream) != 0 || ferror(draft->stream))
        return failure(draft);
    if (draft->placing != PLACE_BY_RENAME)
        return draft->placing == PLACE_BY_COPY ? place_by_copy(draft) : NULL;
    if (fdatasync(draft->fd) != 0)
        return failure(draft);
    /* A file that is a mount point, as in a container, cannot be renamed over. */
    if (!place_by_rename(draft))
        return may_overwrite(draft) ? place_by_copy(draft) : failure(draft);
    if (draft->kind == DRAFT_OUTPUT && draft->destination.existing >= 0)
        inherit_access(draft);
    return NULL;
}

void draft_destroy(struct draft *draft)
{
    if (current == draft)
        current = NULL;
    remove_temporary(draft);
    if (draft->stream)
        (void)fclose(draft->stream);
    else
        fd_close(&draft->fd);
    destination_clear(&draft->destination);
    g_free(draft->path);
    g_free(draft);
}

int draft_current_fd(void)
{
    const struct draft *draft = current;
    return draft ? draft->fd : -1;
}

void draft_abandon_current(void)
{
    struct draft *draft = current;
    if (draft)
        remove_temporary(draft);
}
