#include "watch/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "base/clock.h"
#include "base/destination.h"
#include "base/file.h"
#include "base/log.h"
#include "base/numbers.h"
#include "profile/profile_file.h"

/* This file marks a folder as a watch's. It has the digests of the incident's keys, one a line. */
#define MARK ".memprof-watch"
#define INCIDENT_DATA "incident.json"
#define INCIDENT_PROFILE "profile.memprof"
#define PARTIAL_PREFIX ".partial-"
#define PARTIAL_LIFETIME_SECONDS 3600
#define KEY_LIFETIME SECONDS(7 * 24 * 3600)
#define MAX_MARK_SIZE 65536
#define MAX_SAME_NAMES 100
#define BLOCK_SIZE 512 /* of st_blocks */

/* An incident's files. If it alone exceeds --keep, they are removed in this order. */
static const char *const files[] = {INCIDENT_PROFILE, INCIDENT_PAGE, INCIDENT_DATA, MARK};

struct entry {
    char *name;
    uint64_t written_at;
    uint64_t bytes;
};

static struct error *open_folder(const char *path, int *fd)
{
    __attribute__((cleanup(destination_clear))) struct destination to;
    g_autofree char *parent = g_path_get_dirname(path);
    SCOPED_FD parent_fd = -1;
    SCOPED(error)
    no_parent =
        access(parent, F_OK) != 0 && errno == ENOENT ? open_folder(parent, &parent_fd) : NULL;
    SCOPED(error) error = destination_find(path, true, &to);
    if (no_parent || error)
        return no_parent ? g_steal_pointer(&no_parent) : g_steal_pointer(&error);
    if (to.existing < 0 && mkdirat(to.folder, to.name, 0700) != 0 && errno != EEXIST)
        return error_from_errno("cannot create %s", path);
    *fd = to.existing >= 0
              ? openat(to.existing, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC)
              : openat(to.folder, to.name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return *fd < 0 ? error_from_errno("cannot open the folder %s", path) : NULL;
}

struct error *folder_check(const char *path)
{
    SCOPED_FD fd = -1;
    TRY(open_folder(path, &fd));
    return faccessat(fd, ".", W_OK, 0) == 0 ? NULL : error_from_errno("cannot write to %s", path);
}

static int open_own_folder(int folder, const char *name)
{
    SCOPED_FD fd = openat(folder, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;
    return fd >= 0 && fstat(fd, &status) == 0 && status.st_uid == geteuid() ? fd_steal(&fd) : -1;
}

/* Gives the folder's size and age. False unless a watch made it. */
static bool measure(int folder, const char *name, struct entry *entry)
{
    SCOPED_FD fd = open_own_folder(folder, name);
    struct stat status;
    if (fd < 0 || fstatat(fd, MARK, &status, AT_SYMLINK_NOFOLLOW) != 0 ||
        !S_ISREG(status.st_mode) || status.st_uid != geteuid())
        return false;
    entry->written_at = SECONDS(status.st_mtim.tv_sec) + (uint64_t)status.st_mtim.tv_nsec;
    entry->bytes = fstat(fd, &status) == 0 ? (uint64_t)status.st_blocks * BLOCK_SIZE : 0;
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
        if (fstatat(fd, files[i], &status, AT_SYMLINK_NOFOLLOW) == 0)
            entry->bytes += (uint64_t)MAX(status.st_blocks * BLOCK_SIZE, status.st_size);
    }
    return true;
}

static void entry_clear(void *entry)
{
    g_free(((struct entry *)entry)->name);
}

static int by_age(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    return a->written_at != b->written_at ? COMPARE(a->written_at, b->written_at)
                                          : strcmp(a->name, b->name);
}

/* An incident that somebody has copied or renamed fails this test, and so is never removed. */
static bool is_incident_name(const char *name)
{
    int length = 0;
    (void)sscanf(name, "%*8[0-9]T%*6[0-9]Z-%*[a-z]-%*[0-9-]%n", &length);
    return length && !name[length];
}

static GDir *listing_of(int folder)
{
    g_autofree char *path = fd_path(folder);
    return g_dir_open(path, 0, NULL);
}

/* Gives struct entry, the oldest first. */
static GArray *list_incidents(int folder)
{
    GArray *entries = g_array_new(FALSE, FALSE, sizeof(struct entry));
    g_array_set_clear_func(entries, entry_clear);
    g_autoptr(GDir) listing = listing_of(folder);
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        struct entry entry;
        if (!is_incident_name(name) || !measure(folder, name, &entry))
            continue;
        entry.name = g_strdup(name);
        g_array_append_val(entries, entry);
    }
    g_array_sort(entries, by_age);
    return entries;
}

/* A file that somebody has added stays, and so does its folder. */
static void remove_incident(int folder, const char *name)
{
    SCOPED_FD fd = open_own_folder(folder, name);
    for (size_t i = 0; fd >= 0 && i < G_N_ELEMENTS(files); i++)
        unlinkat(fd, files[i], 0);
    if (fd >= 0 && unlinkat(folder, name, AT_REMOVEDIR) == 0)
        log_debug("removed the incident %s", name);
}

/* Removes the half-written incidents of killed watches. A recent one may be a live watch's. */
static void remove_partials(int folder)
{
    g_autoptr(GDir) listing = listing_of(folder);
    struct stat status;
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        if (g_str_has_prefix(name, PARTIAL_PREFIX) &&
            fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
            status.st_mtime + PARTIAL_LIFETIME_SECONDS < time(NULL))
            remove_incident(folder, name);
    }
}

/* Removes the oldest until the rest fit. */
static void make_room(int folder, uint64_t keep_bytes, const char *spared)
{
    g_autoptr(GArray) entries = list_incidents(folder);
    uint64_t total = 0;
    for (guint i = 0; i < entries->len; i++)
        total += g_array_index(entries, struct entry, i).bytes;
    for (guint i = 0; i < entries->len && total > keep_bytes; i++) {
        const struct entry *entry = &g_array_index(entries, struct entry, i);
        if (g_str_equal(entry->name, spared))
            continue;
        remove_incident(folder, entry->name);
        total -= entry->bytes;
    }
}

/* Removes files from one incident until it fits. Returns the best that is left to read. */
static const char *cut_down(int folder, const char *name, uint64_t keep_bytes)
{
    SCOPED_FD fd = open_own_folder(folder, name);
    struct entry entry;
    size_t removed = 0;
    while (!g_str_equal(files[removed], INCIDENT_DATA) && measure(folder, name, &entry) &&
           entry.bytes > keep_bytes)
        unlinkat(fd, files[removed++], 0);
    return g_str_equal(files[removed], INCIDENT_DATA) ? INCIDENT_DATA : INCIDENT_PAGE;
}

static char *digest_of(const char *key)
{
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, key, -1);
}

static struct error *write_contents(const char *name, const struct incident *incident,
                                    const GPtrArray *keys, FILE *out)
{
    if (g_str_equal(name, INCIDENT_PAGE))
        return incident_write_page(incident, out);
    if (g_str_equal(name, INCIDENT_DATA))
        return incident_write_json(incident, out);
    if (g_str_equal(name, INCIDENT_PROFILE)) {
        g_autoptr(GBytes) bytes = profile_encode(incident->profile);
        fwrite(g_bytes_get_data(bytes, NULL), 1, g_bytes_get_size(bytes), out);
        return NULL;
    }
    for (guint i = 0; i < keys->len; i++) {
        g_autofree char *digest = digest_of(keys->pdata[i]);
        fprintf(out, "%s\n", digest);
    }
    return NULL;
}

static struct error *write_files(int folder, const char *name, const struct incident *incident,
                                 const GPtrArray *keys)
{
    SCOPED_FD partial = mkdirat(folder, name, 0700) == 0 ? open_own_folder(folder, name) : -1;
    if (partial < 0)
        return error_from_errno("cannot create a folder");
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
        int fd = openat(partial, files[i], O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
        FILE *out = fd < 0 ? NULL : fdopen(fd, "w");
        if (!out)
            return error_from_errno("cannot create %s", files[i]);
        struct error *error = write_contents(files[i], incident, keys, out);
        if (!error && (fflush(out) != 0 || ferror(out) || fdatasync(fd) != 0))
            error = error_from_errno("cannot write %s", files[i]);
        (void)fclose(out);
        TRY(error);
    }
    return NULL;
}

static struct error *give_name(int folder, const char *partial, const struct incident *incident,
                               char **result)
{
    g_autoptr(GDateTime) time = g_date_time_new_from_unix_utc((gint64)(incident->at / SECONDS(1)));
    g_autofree char *stamp = g_date_time_format(time, "%Y%m%dT%H%M%SZ");
    g_autofree char *stem =
        g_strdup_printf("%s-%s-%d", stamp, incident_reason_names[incident->reason],
                        incident_process(incident)->pid);
    for (int count = 1; count <= MAX_SAME_NAMES; count++) {
        g_autofree char *name = count == 1 ? g_strdup(stem) : g_strdup_printf("%s-%d", stem, count);
        if (renameat(folder, partial, folder, name) == 0) {
            *result = g_steal_pointer(&name);
            return NULL;
        }
    }
    return error_from_errno("cannot create %s", stem);
}

struct error *folder_add(const char *path, const struct incident *incident, const GPtrArray *keys,
                         uint64_t keep_bytes, char **added)
{
    SCOPED_FD folder = -1;
    TRY(open_folder(path, &folder));
    remove_partials(folder);
    g_autofree char *partial = g_strdup_printf(PARTIAL_PREFIX "%08x", g_random_int());
    g_autofree char *name = NULL;
    struct error *error = write_files(folder, partial, incident, keys);
    if (!error)
        error = give_name(folder, partial, incident, &name);
    if (error) {
        remove_incident(folder, partial);
        return error_wrap(error, "%s", path);
    }
    *added = g_build_filename(path, name, cut_down(folder, name, keep_bytes), NULL);
    make_room(folder, keep_bytes, name);
    return NULL;
}

bool folder_has_keys(const char *path, const GPtrArray *keys)
{
    SCOPED_FD folder = -1;
    if (!log_if_error(open_folder(path, &folder), "looking for earlier incidents"))
        return false;
    g_autoptr(GArray) entries = list_incidents(folder);
    g_autoptr(GString) marks = g_string_new(NULL);
    for (guint i = 0; i < entries->len; i++) {
        const struct entry *entry = &g_array_index(entries, struct entry, i);
        SCOPED_FD fd = open_own_folder(folder, entry->name);
        SCOPED_FD mark = openat(fd, MARK, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
        if (mark >= 0 && entry->written_at + KEY_LIFETIME > clock_unix())
            log_if_error(file_read_up_to(mark, marks->len + MAX_MARK_SIZE, marks),
                         "reading the keys of %s", entry->name);
    }
    for (guint i = 0; i < keys->len; i++) {
        g_autofree char *digest = digest_of(keys->pdata[i]);
        if (!strstr(marks->str, digest))
            return false;
    }
    return true;
}
