#include "freestanding/elf/program_headers.h"

#include "port.h"

#define PAGE_MASK (~(uint64_t)(PAGE_BYTES - 1))
#define MAX_NOTES 256
#define NOTE_OWNER_GNU 0x554e47 /* ELF_NOTE_GNU, as a little-endian word */

struct module_place module_place_read(const struct memory_reader *reader, uint64_t elf_header,
                                      uint64_t bias)
{
    Elf64_Ehdr header;
    if (!MEMORY_READ(reader, elf_header, header))
        return (struct module_place){.bias = bias};
    return (struct module_place){bias, elf_header + header.e_phoff, header.e_phnum};
}

bool program_header_read(const struct memory_reader *reader, struct module_place place,
                         uint32_t index, Elf64_Phdr *header)
{
    return index < place.header_count && index < MAX_PROGRAM_HEADERS &&
           MEMORY_READ(reader, place.headers + index * sizeof(*header), *header);
}

static void extend(struct memory_range *range, uint64_t start, uint64_t end)
{
    if (end <= start)
        return;
    if (range->size && range->start + range->size > end)
        end = range->start + range->size;
    if (range->size && range->start < start)
        start = range->start;
    *range = (struct memory_range){start, end - start};
}

struct module_layout module_layout_read(const struct memory_reader *reader,
                                        struct module_place place)
{
    struct module_layout layout = {
        .bias = place.bias, .headers = place.headers, .header_count = place.header_count};
    Elf64_Phdr header;
    for (uint32_t i = 0; program_header_read(reader, place, i, &header); i++) {
        uint64_t start = place.bias + header.p_vaddr, end = start + header.p_memsz;
        if (header.p_type == PT_LOAD)
            extend(&layout.image, start, end);
        if (header.p_type == PT_LOAD && header.p_flags & PF_W)
            extend(&layout.data, start, end);
        if (header.p_type == PT_GNU_RELRO)
            layout.relro =
                (struct memory_range){start & PAGE_MASK, (end & PAGE_MASK) - (start & PAGE_MASK)};
        if (header.p_type == PT_DYNAMIC)
            layout.dynamic = start;
        if (header.p_type == PT_GNU_EH_FRAME)
            layout.eh_frame_header = start;
    }
    return layout;
}

struct memory_range module_segment_around(const struct memory_reader *reader,
                                          struct module_place place, uint64_t address)
{
    Elf64_Phdr header;
    for (uint32_t i = 0; program_header_read(reader, place, i, &header); i++) {
        struct memory_range segment = {place.bias + header.p_vaddr, header.p_filesz};
        if (header.p_type == PT_LOAD && header.p_flags & PF_R && memory_range_has(segment, address))
            return segment;
    }
    return (struct memory_range){0};
}

struct memory_range module_code_segment(const struct memory_reader *reader,
                                        struct module_place place)
{
    Elf64_Phdr header;
    for (uint32_t i = 0; program_header_read(reader, place, i, &header); i++) {
        if (header.p_type == PT_LOAD && header.p_flags == (PF_R | PF_X) &&
            header.p_filesz == header.p_memsz)
            return (struct memory_range){place.bias + header.p_vaddr, header.p_filesz};
    }
    return (struct memory_range){0};
}

struct memory_range notes_find_build_id(const struct memory_reader *reader,
                                        struct memory_range notes, uint64_t alignment)
{
    uint64_t padding = alignment == 8 ? 7 : 3, offset = 0;
    struct {
        Elf64_Nhdr header;
        uint32_t owner;
    } note;
    for (int count = 0; count < MAX_NOTES && offset + sizeof(note) <= notes.size &&
                        MEMORY_READ(reader, notes.start + offset, note);
         count++) {
        uint64_t body = (offset + sizeof(note.header) + note.header.n_namesz + padding) & ~padding;
        uint64_t end = body + note.header.n_descsz;
        if (note.header.n_type == NT_GNU_BUILD_ID && note.header.n_namesz == sizeof(note.owner) &&
            note.owner == NOTE_OWNER_GNU && end <= notes.size)
            return (struct memory_range){notes.start + body, note.header.n_descsz};
        offset = (end + padding) & ~padding;
    }
    return (struct memory_range){0};
}

struct memory_range module_find_build_id(const struct memory_reader *reader,
                                         struct module_place place)
{
    struct memory_range build_id = {0};
    Elf64_Phdr header;
    for (uint32_t i = 0; !build_id.size && program_header_read(reader, place, i, &header); i++) {
        if (header.p_type != PT_NOTE)
            continue;
        struct memory_range notes = {place.bias + header.p_vaddr, header.p_filesz};
        struct memory_range segment = module_segment_around(reader, place, notes.start);
        if (segment.size && notes.size <= segment.size - (notes.start - segment.start))
            build_id = notes_find_build_id(reader, notes, header.p_align);
    }
    return build_id;
}
