#include "process/memory.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

#include "arch.h"
#include "base/fault.h"
#include "base/file.h"
#include "base/memory_range.h"

/* The fault suite kills memprof between the words of no longer a write than this. */
#define MAX_STEPPED_POKE 256

bool process_peek(const struct process *process, uint64_t address, void *buffer, size_t size)
{
    return file_pread(process->memory_fd, address, buffer, size);
}

bool process_has_bytes(const struct process *process, uint64_t address, const void *bytes,
                       size_t size)
{
    g_autofree void *present = g_malloc(size);
    return process_peek(process, address, present, size) &&
           (!size || memcmp(present, bytes, size) == 0);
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

/* Replaces the word that ends at `end`, or the first word of the page if that would leave it. */
static bool poke_word(const struct process *process, struct memory_range range,
                      const uint8_t *bytes, uint8_t *present, uint64_t end)
{
    uint8_t word[sizeof(long)];
    uint64_t first_page = range.start - range.start % PAGE_BYTES;
    uint64_t start = MAX(end, first_page + sizeof(word)) - sizeof(word);
    uint64_t from = MAX(start, range.start);
    if (end - from < sizeof(word) && !process_peek(process, start, word, sizeof(word)))
        return false;
    memcpy(word + (from - start), bytes + (from - range.start), end - from);
    memcpy(present + (from - range.start), bytes + (from - range.start), end - from);
    long value;
    memcpy(&value, word, sizeof(value));
    return ptrace(PTRACE_POKETEXT, process->pid, start, value) == 0;
}

/*
 * Writes the bytes that differ, from the last to the first. PTRACE_POKETEXT takes any address, so
 * changes that lie within eight bytes of each other are made by one call.
 */
static bool poke(const struct process *process, uint64_t address, const uint8_t *bytes, size_t size)
{
    g_autofree uint8_t *present = g_malloc(size);
    if (!process_peek(process, address, present, size))
        return false;
    for (size_t end = size, pokes = 0; end > 0; end--) {
        if (present[end - 1] == bytes[end - 1])
            continue;
        if (pokes++ && size <= MAX_STEPPED_POKE)
            fault_step();
        if (!poke_word(process, (struct memory_range){address, size}, bytes, present,
                       address + end)) {
            /* ESRCH here means that the process is not held, not that it is gone. */
            errno = EIO;
            return false;
        }
    }
    return true;
}

static bool write_directly(const struct process *process, uint64_t address, const void *buffer,
                           size_t size)
{
    if (!fault_is_set("no-forced-write"))
        return file_pwrite(process->memory_fd, address, buffer, size);
    ssize_t written = process_vm_writev(process->pid, &(struct iovec){(void *)buffer, size}, 1,
                                        &(struct iovec){(void *)address, size}, 1, 0);
    errno = EIO;
    return written == (ssize_t)size;
}

bool process_write_is_slow(const struct process *process, uint64_t address)
{
    uint8_t byte;
    return process_peek(process, address, &byte, sizeof(byte)) &&
           !write_directly(process, address, &byte, sizeof(byte));
}

struct error *process_write(const struct process *process, uint64_t address, const void *buffer,
                            size_t size)
{
    fault_step();
    /* Under proc_mem.force_override=never, only ptrace can write to read-only pages. */
    if (write_directly(process, address, buffer, size) ||
        (errno == EIO && poke(process, address, buffer, size)))
        return NULL;
    return access_error(process, "write to", address);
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

static bool read_raw(void *process, uint64_t address, void *buffer, size_t size)
{
    return process_peek(process, address, buffer, size);
}

struct memory_reader process_raw_reader(const struct process *process)
{
    return (struct memory_reader){read_raw, (void *)process};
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
