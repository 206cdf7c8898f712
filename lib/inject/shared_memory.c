#include "inject/shared_memory.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/log.h"

struct sharing {
    const struct hold *hold;
    uint64_t size;
    int fd;
    struct error *error;
};

bool shared_memory_is_named_ours(int fd)
{
    g_autofree char *path = fd_path(fd);
    g_autofree char *name = g_file_read_link(path, NULL);
    return g_strcmp0(name, "/memfd:" UNDO_LOG_MAGIC " (deleted)") == 0;
}

/* The number comes from the target, which must not get some other file resized by root. */
static struct error *open_memfd(const struct hold *hold, int64_t number, int *result)
{
    g_autofree char *path = g_strdup_printf("task/%d/fd/%d", hold_runner(hold)->id, (int)number);
    SCOPED_FD found = openat(hold->process->proc_fd, path, O_PATH | O_CLOEXEC);
    if (found < 0)
        return error_from_errno("cannot open the shared memory of process %d", hold->process->pid);

    struct stat status;
    bool is_new = shared_memory_is_named_ours(found) && fstat(found, &status) == 0 &&
                  S_ISREG(status.st_mode) && status.st_size == 0 && status.st_nlink == 0;
    SCOPED_FD fd = is_new ? fd_reopen(found, O_RDWR) : -1;
    if (fd < 0 || fcntl(fd, F_GET_SEALS) < 0)
        return error_create("process %d did not create the shared memory that memprof asked for",
                            hold->process->pid);
    *result = fd_steal(&fd);
    return NULL;
}

/* Sized inside the target, it would count against the target's RLIMIT_FSIZE, which kills. */
static void size_memfd(void *context, size_t index, int64_t result)
{
    struct sharing *sharing = context;
    if (index != CALL_CREATES_MEMFD || result < 0)
        return;
    sharing->error = open_memfd(sharing->hold, result, &sharing->fd);
    if (!sharing->error &&
        (ftruncate(sharing->fd, (off_t)sharing->size) != 0 ||
         fcntl(sharing->fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0))
        sharing->error = error_from_errno("cannot size the shared memory (see `ulimit -f`)");
}

struct error *shared_memory_create(struct hold *hold, struct area *area, int *shared_fd)
{
    area->undo_log.tables_in_use = true;
    TRY(area_write_undo_log(hold->process, area));

    struct tables_plan plan = tables_plan(area->undo_log.max_memory, area->undo_log.tables);
    struct call_list list = {0};
    calls_share_tables(&list, area->address, &plan);
    struct sharing sharing = {.hold = hold, .size = plan.shared_size, .fd = -1};
    struct error *error =
        calls_run_in_area(hold, area->address, &list,
                          &(struct routine){.on_result = size_memfd, .context = &sharing});
    if (error || sharing.error) {
        fd_close(&sharing.fd);
        if (!error)
            return sharing.error;
        log_if_error(sharing.error, "sharing the tables");
        return error;
    }
    *shared_fd = sharing.fd;
    return NULL;
}

struct error *shared_memory_release(struct hold *hold, struct area *area)
{
    TRY(area_forget_recording(hold->process, area));
    if (!area->undo_log.tables_in_use)
        return NULL;
    struct call_list list = {0};
    calls_release_tables(&list, area->undo_log.tables, area->undo_log.tables_size);
    TRY(calls_run_in_area(hold, area->address, &list, NULL));
    area->undo_log.tables_in_use = false;
    return area_write_undo_log(hold->process, area);
}
