/* The input is the one .recording file in a state folder. */
#include <fcntl.h>
#include <stdlib.h>

#include "../support.h"
#include "base/file.h"
#include "recording/store.h"

static char *folder;
static char *path;

static void remove_folder(void)
{
    unlink(path);
    rmdir(folder);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!folder) {
        folder = g_dir_make_tmp("memprof-fuzz-XXXXXX", NULL);
        path = g_build_filename(folder, "0000000000000001.recording", NULL);
        g_setenv("MEMPROF_HOME", folder, TRUE);
        g_log_set_always_fatal(G_LOG_LEVEL_CRITICAL);
        atexit(remove_folder);
    }
    SCOPED_FD fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    require(file_pwrite(fd, 0, data, size) && ftruncate(fd, (off_t)size) == 0);

    SCOPED(recording) recording = store_load(1);
    if (!recording)
        return 0;
    require(recording->pid > 0 && recording->output);
    g_free(store_default_output(recording));
    g_ptr_array_unref(store_children(recording));
    SCOPED(recording) latest = store_latest(recording->pid);
    require(!latest || latest->id == recording->id);
    return 0;
}
