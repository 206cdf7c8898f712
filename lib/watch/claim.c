#include "watch/claim.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>

#include "base/file.h"
#include "base/log.h"
#include "inject/shared_memory.h"
#include "inject/store_hooks.h"
#include "recording/reading.h"

/* An OFD lock is independent of the flock() on the same file that orders memprof's commands. */
bool claim(int fd)
{
    struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_len = 1};
    return fcntl(fd, F_OFD_SETLK, &lock) == 0 || (errno != EAGAIN && errno != EACCES);
}

/* -1 without CAP_SYS_ADMIN or CAP_CHECKPOINT_RESTORE. The target can map any file there. */
static int reopen_tables(const struct live *live)
{
    g_autoptr(GArray) maps = NULL;
    const struct mapping *mapping = succeeded(maps_read(live->process, &maps))
                                        ? maps_find(maps, live->area.undo_log.tables)
                                        : NULL;
    if (!mapping || mapping->start != live->area.undo_log.tables || mapping->offset)
        return -1;
    g_autofree char *path =
        g_strdup_printf("map_files/%" PRIx64 "-%" PRIx64, mapping->start, mapping->end);
    SCOPED_FD found = openat(live->process->proc_fd, path, O_PATH | O_CLOEXEC);
    SCOPED_FD fd = shared_memory_is_named_ours(found) ? fd_reopen(found, O_RDWR | O_NONBLOCK) : -1;
    int seals = fd < 0 ? -1 : fcntl(fd, F_GET_SEALS);
    if (seals >= 0 && seals & F_SEAL_GROW)
        return fd_steal(&fd);
    log_debug("the tables of process %d cannot be held, so its death will leave only a checkpoint",
              live->process->pid);
    return -1;
}

/* Puts the recording back into a state folder that has lost it, as a new container's has. */
static struct error *restore_recording(const struct live *live, struct recording **result)
{
    SCOPED(recording) taken = store_load(live->source.id);
    /* A vfork child runs in its parent's memory, and so shows its parent's recording. */
    if (taken)
        return error_of_kind(ERROR_AGAIN, "its recording is that of process %d", taken->pid);
    SCOPED(recording) recording = recording_create(live->process, live->source.id, NULL);
    recording->options.sample = live->area.control.sample;
    recording->options.stacks = live->area.control.stacks;
    recording->options.max_memory = live->source.max_memory;
    SCOPED(process_profile) profile = NULL;
    TRY(recording_profile(live, NULL, &profile));
    TRY(recording_save_checkpoint(recording, profile));
    *result = g_steal_pointer(&recording);
    return NULL;
}

struct error *claim_recording(struct process **process, const struct live *live,
                              struct keeper **keeper)
{
    /* Each mount of /proc has locks of its own, but the tables are one file for all. */
    SCOPED_FD shared_fd = reopen_tables(live);
    if (shared_fd >= 0 && !claim(shared_fd))
        return NULL;
    SCOPED(recording) recording = store_load_for(*process, live->source.id);
    if (!recording)
        TRY(restore_recording(live, &recording));
    /* An analysis may have been killed together with its watchdog. */
    if (log_if_error(process_lock(*process, 0), "locking process %d", recording->pid))
        log_if_error(store_hooks_remove(*process, recording->id), "removing the hooks on stores");
    process_unlock(*process);
    *keeper =
        keeper_create(g_steal_pointer(&recording), g_steal_pointer(process), fd_steal(&shared_fd));
    return NULL;
}

/* True if the process has become another program, or the attach never finished. */
static bool has_left_its_process(const struct recording *recording)
{
    SCOPED(process) process = NULL;
    SCOPED(live) live = NULL;
    return succeeded(process_open(recording->pid, &process)) && claim(process->memory_fd) &&
           succeeded(live_find(process, &live)) && (!live || live->source.id != recording->id);
}

GPtrArray *claim_the_dead(void)
{
    GPtrArray *keepers = g_ptr_array_new();
    g_autoptr(GPtrArray) recordings = store_list();
    while (recordings->len) {
        SCOPED(recording) recording = g_ptr_array_steal_index(recordings, 0);
        if (!id_is_of_watch(recording->id) || recording_keeper_exists(recording))
            continue;
        SCOPED(process_profile) saved = recording_saved_outline(recording);
        if (saved && saved->state == STATE_DETACHED)
            continue;
        bool exists = recording_target_exists(recording);
        if (exists ? has_left_its_process(recording) : !saved)
            store_remove_with_profile(recording);
        else if (!exists)
            g_ptr_array_add(keepers, keeper_create(g_steal_pointer(&recording), NULL, -1));
    }
    return keepers;
}
