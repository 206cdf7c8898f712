/* The linker redirects file_read() here, so the input is the text of every file in /proc. */
#include <elf.h>
#include <fcntl.h>
#include <string.h>

#include "../support.h"
#include "process/headroom.h"
#include "process/permission.h"
#include "process/room.h"
#include "process/seccomp.h"
#include "process/tree.h"

static const uint8_t *input;
static size_t input_size;

struct error *read_input(int dir_fd, const char *path, char **data,
                         size_t *size) __asm__("__wrap_file_read");

struct error *read_input(int dir_fd, const char *path, char **data, size_t *size)
{
    (void)dir_fd;
    (void)path;
    *data = g_malloc0(input_size + 1);
    memcpy(*data, input, input_size);
    if (size)
        *size = input_size;
    return NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    input = data;
    input_size = size;
    SCOPED(process) process = process_of_parts(NULL, 0, 0);
    process->pid = getpid();
    process->proc_fd = open("/proc/self", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    g_bytes_unref(process->auxv);
    process->auxv = g_bytes_new(data, size);

    struct process_status status;
    struct seccomp_check check;
    process_status(process->pid, &status);
    process_auxv(process, AT_PHDR);
    g_free(process_command(process->pid));
    g_strfreev(process_arguments(process->pid));
    g_array_unref(process_forked_children(process));
    error_destroy(permission_error(process->pid, true));
    error_destroy(headroom_check(process, 64 << 20));
    process_room(process);
    error_destroy(seccomp_check_begin(process, NULL, 0, &check));
    return 0;
}
