#include "base/destination.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/vfs.h>

#include "base/scope.h"

#define MAX_LINKS 40
#define NO_USER ((uid_t)-1)

struct lookup {
    const char *path;
    GString *rest; /* the part of the path that is still to be resolved */
    unsigned links;
    uid_t stranger;     /* the owner of an untrusted link that was followed */
    bool in_other_root; /* below /proc/PID/root or the like, where root may be a container's */
};

void destination_clear(struct destination *destination)
{
    fd_close(&destination->folder);
    fd_close(&destination->existing);
    g_clear_pointer(&destination->name, g_free);
}

static struct error *failure(const struct lookup *lookup)
{
    return error_from_errno("cannot write %s", lookup->path);
}

static struct error *refusal(const struct lookup *lookup, uid_t owner)
{
    return error_create("cannot write %s: it goes through a symbolic link of user %u, who could "
                        "use that to overwrite any file; give the real path instead",
                        lookup->path, owner);
}

static bool is_trusted(uid_t owner)
{
    /* In a user namespace, root's files have another owner's id. */
    struct stat root;
    return owner == 0 || owner == geteuid() || (stat("/", &root) == 0 && owner == root.st_uid);
}

static bool is_in_proc(int fd)
{
    struct statfs filesystem;
    return fstatfs(fd, &filesystem) == 0 && filesystem.f_type == PROC_SUPER_MAGIC;
}

static void enter(struct destination *at, int folder)
{
    fd_close(&at->folder);
    at->folder = folder;
}

static struct error *expand_link(struct lookup *lookup, struct destination *at)
{
    char text[PATH_MAX];
    errno = ELOOP;
    ssize_t length =
        ++lookup->links > MAX_LINKS ? -1 : readlinkat(at->existing, "", text, PATH_MAX);
    if (length <= 0)
        return failure(lookup);
    uid_t owner = at->status.st_uid;
    if (lookup->in_other_root && text[0] == '/')
        return refusal(lookup, owner);
    if (!is_trusted(owner)) {
        if (lookup->stranger != NO_USER && lookup->stranger != owner)
            return refusal(lookup, owner);
        lookup->stranger = owner;
    }
    g_string_prepend_len(lookup->rest, text, length);
    if (text[0] == '/')
        enter(at, open("/", O_PATH | O_CLOEXEC));
    return NULL;
}

static void take_name(struct lookup *lookup, struct destination *at)
{
    size_t slashes = strspn(lookup->rest->str, "/");
    size_t length = strcspn(lookup->rest->str + slashes, "/");
    g_free(at->name);
    at->name = length ? g_strndup(lookup->rest->str + slashes, length) : g_strdup(".");
    g_string_erase(lookup->rest, 0, (gssize)(slashes + length));
}

static bool look_at(struct destination *at, int flags)
{
    fd_close(&at->existing);
    at->existing = openat(at->folder, at->name, O_PATH | O_CLOEXEC | flags);
    return at->existing >= 0 && fstat(at->existing, &at->status) == 0;
}

static struct error *walk(struct lookup *lookup, bool follow_last, struct destination *at)
{
    for (;;) {
        take_name(lookup, at);
        bool is_last = !lookup->rest->len;
        /* O_DIRECTORY makes the kernel mount an automounted folder. */
        if (!look_at(at, O_NOFOLLOW | O_DIRECTORY) && !look_at(at, O_NOFOLLOW))
            return is_last && errno == ENOENT ? NULL : failure(lookup);
        if (S_ISLNK(at->status.st_mode) && (follow_last || !is_last)) {
            if (!is_in_proc(at->existing)) {
                TRY(expand_link(lookup, at));
                continue;
            }
            /* The text of such a link is only a description, so the kernel must follow it. */
            if (!look_at(at, 0))
                return failure(lookup);
            at->is_descriptor = is_last;
            lookup->in_other_root |= !is_in_proc(at->existing);
        }
        if (is_last)
            return NULL;
        enter(at, fd_steal(&at->existing));
    }
}

struct error *destination_find(const char *path, bool follow_last, struct destination *destination)
{
    *destination = (struct destination){
        .folder = open(path[0] == '/' ? "/" : ".", O_PATH | O_CLOEXEC), .existing = -1};
    g_autoptr(GString) rest = g_string_new(path);
    struct lookup lookup = {.path = path, .rest = rest, .stranger = NO_USER};
    if (destination->folder < 0)
        return failure(&lookup);
    TRY(walk(&lookup, follow_last, destination));
    if (lookup.stranger == NO_USER)
        return NULL;
    struct stat changed = destination->status;
    bool changes_folder =
        destination->existing < 0 || (S_ISREG(changed.st_mode) && !destination->is_descriptor);
    if (changes_folder && fstat(destination->folder, &changed) != 0)
        return failure(&lookup);
    return changed.st_uid == lookup.stranger ? NULL : refusal(&lookup, lookup.stranger);
}
