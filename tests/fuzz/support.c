#include "support.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "arch.h"
#include "base/file.h"

void require(bool promise)
{
    if (!promise)
        abort();
}

void parts_edit(const struct part *parts, size_t count, const uint8_t *data, size_t size)
{
    struct edit {
        uint8_t part;
        uint8_t width;
        uint16_t offset;
        uint8_t bytes[8];
    } edit;
    for (size_t at = 0; at + sizeof(edit) <= size; at += sizeof(edit)) {
        memcpy(&edit, data + at, sizeof(edit));
        const struct part *part = &parts[edit.part % count];
        size_t width = 1U << edit.width % 4;
        size_t offset = edit.offset * width % part->size;
        memcpy((uint8_t *)part->bytes + offset, edit.bytes, MIN(width, part->size - offset));
    }
}

struct process *process_of_parts(const struct part *parts, size_t count, uint64_t size)
{
    struct process *process = g_new0(struct process, 1);
    process->proc_fd = -1;
    process->memory_fd = memfd_create("memory", MFD_CLOEXEC);
    process->auxv = g_bytes_new(NULL, 0);
    process->patches = g_array_new(FALSE, FALSE, sizeof(struct patch));
    require(ftruncate(process->memory_fd, (off_t)size) == 0);
    for (size_t i = 0; i < count; i++)
        require(file_pwrite(process->memory_fd, parts[i].address, parts[i].bytes, parts[i].size));
    return process;
}
