/* Copies a module out of a process, for when its file was deleted or replaced. */
#include <inttypes.h>

#include "debuginfo/elf_private.h"

#include "port.h"

static struct error *unreadable(uint64_t address)
{
    return error_create("cannot read the mapped ELF image at 0x%" PRIx64, address);
}

static struct error *find_load_bias(struct elf_image *image, uint64_t header_address)
{
    for (size_t i = 0; i < image->segment_count; i++) {
        const struct elf_segment *segment = &image->segments[i];
        if (segment->file_offset < PAGE_BYTES && segment->file_size > 0) {
            image->load_bias = header_address - (segment->address - segment->file_offset);
            return NULL;
        }
    }
    return error_create("damaged ELF: no segment maps the header");
}

static struct error *copy_segment(struct memory_reader memory, uint64_t load_bias,
                                  struct elf_segment *segment)
{
    if (segment->file_size == 0)
        return NULL;
    /* Trying the last byte first saves allocating for a size that is only claimed. */
    uint64_t start = load_bias + segment->address;
    uint8_t last;
    if (!memory_read(&memory, start + segment->file_size - 1, &last, 1))
        return unreadable(start + segment->file_size - 1);

    uint8_t *bytes = g_try_malloc(segment->file_size);
    segment->bytes = bytes;
    if (!bytes)
        return error_from_errno("cannot copy an ELF segment");
    return memory_read(&memory, start, bytes, segment->file_size) ? NULL : unreadable(start);
}

struct error *elf_image_from_memory(struct memory_reader memory, uint64_t header_address,
                                    struct elf_image **image)
{
    Elf64_Ehdr header;
    if (!memory_read(&memory, header_address, &header, sizeof(header)))
        return unreadable(header_address);
    SCOPED(elf_image) copy = NULL;
    TRY(elf_image_create(&header, sizeof(header), &copy));

    uint64_t table = header_address + header.e_phoff;
    if (!memory_read(&memory, table, copy->program_headers, header.e_phnum * sizeof(Elf64_Phdr)))
        return unreadable(table);
    TRY(elf_image_list_segments(copy));
    TRY(find_load_bias(copy, header_address));
    for (size_t i = 0; i < copy->segment_count; i++)
        TRY(copy_segment(memory, copy->load_bias, &copy->segments[i]));

    elf_image_index(copy);
    *image = g_steal_pointer(&copy);
    return NULL;
}
