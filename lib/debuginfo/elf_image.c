#include "debuginfo/elf_image.h"

#include <stdlib.h>
#include <string.h>

#include "debuginfo/elf_file.h"
#include "port.h"

static struct error *check_header(const Elf64_Ehdr *header, size_t size)
{
    if (memcmp(header->e_ident, ELFMAG, SELFMAG) != 0)
        return error_create("not an ELF file");
    if (header->e_ident[EI_CLASS] == ELFCLASS32)
        return error_create("it is a 32-bit program, and memprof supports only " CPU_NAME);
    if (size < sizeof(*header))
        return error_create("damaged ELF: the header is truncated");
    if (header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_ident[EI_DATA] != ELFDATA2LSB ||
        header->e_machine != ELF_MACHINE)
        return error_create("it is built for another CPU, and memprof supports only " CPU_NAME);
    if (header->e_phnum > MAX_PROGRAM_HEADERS ||
        (header->e_phnum && header->e_phentsize != sizeof(Elf64_Phdr)))
        return error_create("damaged ELF: the program headers have an impossible size");
    return NULL;
}

struct error *elf_image_create(const void *header, size_t size, struct elf_image **image)
{
    Elf64_Ehdr padded = {0};
    memcpy(&padded, header, MIN(size, sizeof(padded)));
    TRY(check_header(&padded, size));

    *image = g_new0(struct elf_image, 1);
    (*image)->header = padded;
    (*image)->got_slots = g_array_new(FALSE, FALSE, sizeof(struct elf_got_slot));
    (*image)->scanned_functions = g_array_new(FALSE, FALSE, sizeof(struct elf_function));
    return NULL;
}

void elf_image_destroy(struct elf_image *image)
{
    if (!image)
        return;
    for (size_t i = 0; i < image->segment_count; i++)
        g_free((void *)image->segments[i].bytes);
    g_free(image->segments);
    g_free(image->build_id);
    g_free(image->dynsym.name_hashes);
    g_free(image->symtab.name_hashes);
    g_array_unref(image->got_slots);
    g_array_unref(image->scanned_functions);
    elf_file_destroy(image->file);
    g_free(image);
}

static int compare_segments(const void *left, const void *right)
{
    const struct elf_segment *a = left, *b = right;
    return (a->address > b->address) - (a->address < b->address);
}

static struct error *check_segments(const struct elf_image *image)
{
    uint64_t previous_end = 0, room = ELF_MAX_SEGMENT_BYTES;
    for (size_t i = 0; i < image->segment_count; i++) {
        const struct elf_segment *segment = &image->segments[i];
        if (segment->address < previous_end)
            return error_create("damaged ELF: its segments overlap");
        if (segment->file_size > segment->memory_size ||
            __builtin_add_overflow(segment->address, segment->memory_size, &previous_end))
            return error_create("damaged ELF: a segment has an impossible size");
        if (segment->file_size > room)
            return error_create("its ELF segments are too large to read");
        room -= segment->file_size;
    }
    return NULL;
}

struct error *elf_image_list_segments(struct elf_image *image)
{
    if (image->header.e_type != ET_EXEC && image->header.e_type != ET_DYN)
        return error_create("not an ELF program or shared library");

    image->segments = g_new0(struct elf_segment, image->header.e_phnum);
    for (size_t i = 0; i < image->header.e_phnum; i++) {
        const Elf64_Phdr *header = &image->program_headers[i];
        if (header->p_type != PT_LOAD || header->p_memsz == 0)
            continue;
        image->segments[image->segment_count++] = (struct elf_segment){
            .address = header->p_vaddr,
            .memory_size = header->p_memsz,
            .file_offset = header->p_offset,
            .file_size = header->p_filesz,
            .writable = header->p_flags & PF_W,
            .executable = header->p_flags & PF_X,
        };
    }
    if (image->segment_count == 0)
        return error_create("damaged ELF: it has no segments");
    qsort(image->segments, image->segment_count, sizeof(*image->segments), compare_segments);
    return check_segments(image);
}

static char *find_build_id(const struct elf_image *image)
{
    char *build_id = NULL;
    for (size_t i = 0; i < image->header.e_phnum && !build_id; i++) {
        const Elf64_Phdr *header = &image->program_headers[i];
        if (header->p_type != PT_NOTE)
            continue;
        const uint8_t *notes = elf_image_bytes(image, header->p_vaddr, header->p_filesz);
        if (notes)
            build_id = build_id_from_notes(cursor_over(notes, header->p_filesz), header->p_align);
    }
    return build_id;
}

void elf_image_index(struct elf_image *image)
{
    if (!image->build_id)
        image->build_id = find_build_id(image);
    struct memory_reader memory = own_memory_reader();
    struct module_place place = {image->load_bias, (uint64_t)image->program_headers,
                                 image->header.e_phnum};
    image->layout = module_layout_read(&memory, place);
    elf_dynamic_index(image);
    eh_frame_index(image);
}

const struct elf_segment *elf_image_segment_at(const struct elf_image *image, uint64_t address)
{
    for (size_t i = 0; i < image->segment_count; i++) {
        if (address - image->segments[i].address < image->segments[i].file_size)
            return &image->segments[i];
    }
    return NULL;
}

struct cursor elf_image_cursor(const struct elf_image *image, uint64_t address)
{
    const struct elf_segment *segment = elf_image_segment_at(image, address);
    if (!segment)
        return (struct cursor){.overrun = true};
    uint64_t offset = address - segment->address;
    return cursor_over(segment->bytes + offset, segment->file_size - offset);
}

const uint8_t *elf_image_bytes(const struct elf_image *image, uint64_t address, size_t size)
{
    struct cursor cursor = elf_image_cursor(image, address);
    return cursor_take(&cursor, size);
}

const struct elf_segment *elf_image_segments(const struct elf_image *image, size_t *count)
{
    *count = image->segment_count;
    return image->segments;
}

bool elf_image_is_position_independent(const struct elf_image *image)
{
    return image->header.e_type == ET_DYN;
}

const char *elf_image_build_id(const struct elf_image *image)
{
    return image->build_id;
}
