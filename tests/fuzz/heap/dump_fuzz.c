/* The input is a heap dump. It is compared with the first that could be read. */
#include <sys/mman.h>

#include "../support.h"
#include "analyses.h"
#include "base/file.h"
#include "heap/dump.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct heap *first;
    g_log_set_always_fatal(G_LOG_LEVEL_CRITICAL);
    SCOPED_FD fd = memfd_create("dump", MFD_CLOEXEC);
    require(file_pwrite(fd, 0, data, size));
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
    g_autoptr(GPtrArray) warnings = g_ptr_array_new_with_free_func(g_free);
    SCOPED(heap) heap = NULL;
    if (!succeeded(
            dump_read(path, &(struct dump_reading){.digests = true, .warnings = warnings}, &heap)))
        return 0;
    if (!first) {
        first = g_steal_pointer(&heap);
        return 0;
    }
    analyse(first, heap);
    analyse(heap, first);
    return 0;
}
