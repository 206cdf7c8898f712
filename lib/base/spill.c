#include "base/spill.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/vfs.h>

#include "base/fault.h"
#include "base/file.h"
#include "base/log.h"
#include "base/scope.h"

#define MAX_FILES 512
/* A small heap never needs a disk. */
#define MIN_ALLOWANCE (4ULL << 20)
/* The target may need the disk too, so a twentieth of it is left free, or else this much. */
#define MAX_DISK_RESERVE (256ULL << 20)
#define DISK_RESERVE_SHARE 20

struct mapping {
    _Atomic(char *) start; /* NULL if this entry is free. Signal handlers read the table. */
    size_t size;
    int fd;
};

static struct {
    struct mapping files[MAX_FILES];
    uint64_t in_memory;
    uint64_t usual;
    uint64_t most;
    const char *folder;
} spill = {.usual = UINT64_MAX, .most = UINT64_MAX};

void spill_set_allowance(uint64_t usual, uint64_t most)
{
    spill.usual = spill.in_memory + MIN(usual, INT64_MAX);
    spill.most = MAX(spill.in_memory + MIN(most, INT64_MAX), MIN_ALLOWANCE);
}

bool spill_allows_memory(uint64_t more)
{
    return spill.in_memory + more <= MAX(spill.usual, MIN_ALLOWANCE);
}

void spill_count_memory(int64_t change)
{
    spill.in_memory += (uint64_t)change;
}

const char *spill_folder(void)
{
    return spill.folder;
}

static struct error *check_disk(int fd, uint64_t more)
{
    struct statfs disk;
    if (fstatfs(fd, &disk) != 0)
        return error_create("%s", g_strerror(errno));
    if (disk.f_type == TMPFS_MAGIC || disk.f_type == RAMFS_MAGIC || disk.f_type == HUGETLBFS_MAGIC)
        return error_create("it is in memory, not on a disk");
    uint64_t block = (uint64_t)disk.f_bsize;
    uint64_t available = fault_is_set("full-disk") ? 0 : disk.f_bavail * block;
    if (available < more + MIN(disk.f_blocks * block / DISK_RESERVE_SHARE, MAX_DISK_RESERVE))
        return error_create("its disk is too full, with %" PRIu64 " MiB free", available >> 20);
    return NULL;
}

/* A store into a mapped hole of a full disk would raise SIGBUS, so the blocks are taken first. */
static struct error *extend(int fd, uint64_t from, uint64_t to)
{
    TRY(check_disk(fd, to - from));
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && to > limit.rlim_cur)
        return error_create("`ulimit -f` allows no file that large");
    int errnum;
    do
        errnum = to > from ? posix_fallocate(fd, (off_t)from, (off_t)(to - from)) : 0;
    while (errnum == EINTR);
    return errnum ? error_create("%s", g_strerror(errnum)) : NULL;
}

static int create_unnamed(const char *folder)
{
    int fd = fd_create_unnamed(AT_FDCWD, folder);
    if (fd >= 0 || errno != EOPNOTSUPP)
        return fd;
    g_autofree char *path = g_build_filename(folder, "memprof.tmp-XXXXXX", NULL);
    fd = g_mkstemp_full(path, O_RDWR | O_CLOEXEC, 0600);
    if (fd >= 0)
        unlink(path);
    return fd;
}

/* Gives an empty file in the first folder that has room for `size` bytes. */
static struct error *create_file(uint64_t size, int *result, const char **folder)
{
    const char *chosen = g_getenv(SPILL_FOLDER_VARIABLE);
    const char *usual[] = {g_getenv("TMPDIR"),       "/var/tmp",       "/tmp",
                           g_getenv("MEMPROF_HOME"), g_getenv("HOME"), "."};
    bool is_chosen = chosen && *chosen;
    g_autoptr(GString) reasons = g_string_new(NULL);
    for (size_t i = 0; i < (is_chosen ? 1 : G_N_ELEMENTS(usual)); i++) {
        const char *path = is_chosen ? chosen : usual[i];
        if (!path || !*path)
            continue;
        SCOPED_FD fd = create_unnamed(path);
        SCOPED(error) error = fd < 0 ? error_create("%s", g_strerror(errno)) : check_disk(fd, size);
        if (!error) {
            *result = fd_steal(&fd);
            *folder = g_intern_string(path);
            return NULL;
        }
        g_string_append_printf(reasons, "%s%s: %s", reasons->len ? "; " : "", path, error->message);
    }
    return error_create("%s", reasons->str);
}

struct error *spill_check(uint64_t more)
{
    if (spill.in_memory + more <= spill.most)
        return NULL;
    SCOPED_FD fd = -1;
    const char *folder = NULL;
    SCOPED(error) error = create_file(more, &fd, &folder);
    /* Arrays are in memory beyond the allowance only if a file failed them. */
    if (!error && spill.in_memory > spill.most)
        error = error_create("%s: a file could not be made large enough", folder);
    return error ? error_of_kind(ERROR_NO_ROOM,
                                 "too little memory to analyse the heap, and no disk to do it on "
                                 "(%s). Set " SPILL_FOLDER_VARIABLE " to a folder on a disk with "
                                 "free space, or raise the memory limit",
                                 error->message)
                 : NULL;
}

/* With -1, a free entry. */
static struct mapping *find_mapping(int fd)
{
    for (struct mapping *file = spill.files; file < spill.files + MAX_FILES; file++) {
        if (file->start ? file->fd == fd : fd < 0)
            return file;
    }
    return NULL;
}

void *spill_map(size_t size, int *result)
{
    struct mapping *file = find_mapping(-1);
    SCOPED_FD fd = -1;
    const char *folder = NULL;
    if (!file || !log_if_error(create_file(size, &fd, &folder), "spill: no file") ||
        !log_if_error(extend(fd, 0, size), "spill: %s", folder))
        return NULL;
    char *start = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (start == MAP_FAILED)
        return NULL;
    if (folder != spill.folder)
        log_debug("spill: large arrays go to files without names in %s", folder);
    spill.folder = folder;
    file->size = size;
    file->fd = *result = fd_steal(&fd);
    file->start = start;
    return start;
}

void *spill_remap(int fd, size_t size)
{
    struct mapping *file = find_mapping(fd);
    if (!log_if_error(extend(fd, file->size, size), "spill: %s", spill.folder))
        return NULL;
    char *start = mremap(file->start, file->size, size, MREMAP_MAYMOVE);
    if (start == MAP_FAILED)
        return NULL;
    file->size = size;
    file->start = start;
    return start;
}

void spill_unmap(int fd)
{
    struct mapping *file = find_mapping(fd);
    munmap(atomic_exchange(&file->start, NULL), file->size);
    /* A child of fork() may still have the file open. */
    (void)!ftruncate(fd, 0);
    close(fd);
}

void spill_trim(void)
{
    for (const struct mapping *file = spill.files; file < spill.files + MAX_FILES; file++) {
        if (!file->start)
            continue;
        madvise(file->start, file->size, MADV_DONTNEED);
        posix_fadvise(file->fd, 0, 0, POSIX_FADV_DONTNEED);
    }
}

void spill_write_back(void)
{
    /* sync_file_range() would be cheaper, but does nothing on an overlay. */
    for (const struct mapping *file = spill.files; file < spill.files + MAX_FILES; file++) {
        if (file->start)
            fdatasync(file->fd);
    }
}

bool spill_has_address(const void *address)
{
    for (const struct mapping *file = spill.files; file < spill.files + MAX_FILES; file++) {
        if (file->start && (uintptr_t)address - (uintptr_t)file->start < file->size)
            return true;
    }
    return false;
}
