#include "process/memory.h"

#include <errno.h>
#include <inttypes.h>

#include "arch.h"
#include "base/fault.h"
#include "base/file.h"

bool process_peek(const struct process *process, uint64_t address, void *buffer, size_t size)
{
    return file_pread(process->memory_fd, address, buffer, size);
}

uint64_t process_word(const struct process *process, uint64_t address)
{
    uint64_t word;
    return process_peek(process, address, &word, sizeof(word)) ? word : 0;
}

static struct error *access_error(const struct process *process, const char *verb, uint64_t address)
{
    if (errno == ESRCH)
        return process_gone_error(process);
    return error_from_errno("cannot %s the memory of process %d at 0x%" PRIx64, verb, process->pid,
                            address);
}

struct error *process_read(const struct process *process, uint64_t address, void *buffer,
                           size_t size)
{
    return process_peek(process, address, buffer, size) ? NULL
                                                        : access_error(process, "read", address);
}

struct error *process_write(const struct process *process, uint64_t address, const void *buffer,
                            size_t size)
{
    fault_step();
    if (!file_pwrite(process->memory_fd, address, buffer, size))
        return access_error(process, "write to", address);
    return NULL;
}

bool process_read_unpatched(const struct process *process, uint64_t address, void *buffer,
                            size_t size)
{
    if (!process_peek(process, address, buffer, size))
        return false;
    for (guint i = 0; i < process->patches->len; i++) {
        const struct patch *patch = &g_array_index(process->patches, struct patch, i);
        for (uint64_t at = 0; at < patch->size; at++) {
            if (patch->address + at - address < size)
                ((uint8_t *)buffer)[patch->address + at - address] = patch->original[at];
        }
    }
    return true;
}

static bool read_process(void *process, uint64_t address, void *buffer, size_t size)
{
    return process_read_unpatched(process, address, buffer, size);
}

struct memory_reader process_reader(const struct process *process)
{
    return (struct memory_reader){read_process, (void *)process};
}

bool process_follow_path(const struct process *process, const struct pointer_path *path,
                         uint64_t *base)
{
    *base = 0;
    if (path->kind != PATH_ABSOLUTE || path->loads > PATH_MAX_LOADS)
        return false;
    uint64_t address = path->root;
    for (uint32_t load = 0; load < path->loads; load++) {
        if (!process_peek(process, address + (uint64_t)path->offsets[load], &address,
                          sizeof(address)))
            return false;
        if (!address)
            break;
    }
    *base = address;
    return true;
}
