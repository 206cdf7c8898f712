/*
 * Function bounds from the unwind tables, which survive stripping. Each function has a frame
 * description (FDE) with its range, encoded as the common entry (CIE) that it points to says.
 */
#include <string.h>

#include "debuginfo/elf_file.h"

enum pointer_encoding {
    FORMAT_MASK = 0x0f,
    FORMAT_NATIVE = 0x00,
    FORMAT_ULEB128 = 0x01,
    FORMAT_U16 = 0x02,
    FORMAT_U32 = 0x03,
    FORMAT_U64 = 0x04,
    FORMAT_S16 = 0x0a,
    FORMAT_S32 = 0x0b,
    FORMAT_S64 = 0x0c,
    BASE_MASK = 0xf0,
    BASE_NONE = 0x00,
    BASE_FIELD = 0x10,
    BASE_HEADER = 0x30,
};

#define MAX_AUGMENTATION 8

/* A row of the header's table. Both are relative to the header. */
struct table_row {
    int32_t function;
    int32_t description;
};

static uint64_t read_number(struct cursor *cursor, uint8_t encoding)
{
    switch (encoding & FORMAT_MASK) {
    case FORMAT_NATIVE:
    case FORMAT_U64:
    case FORMAT_S64:
        return cursor_u64(cursor);
    case FORMAT_ULEB128:
        return cursor_uleb128(cursor);
    case FORMAT_U16:
        return cursor_uint(cursor, 2);
    case FORMAT_U32:
        return cursor_u32(cursor);
    case FORMAT_S16:
        return (uint64_t)(int16_t)cursor_uint(cursor, 2);
    case FORMAT_S32:
        return (uint64_t)(int32_t)cursor_u32(cursor);
    default:
        cursor->overrun = true;
        return 0;
    }
}

static uint64_t read_pointer(struct cursor *cursor, uint8_t encoding, uint64_t field_address)
{
    uint64_t number = read_number(cursor, encoding);
    if ((encoding & BASE_MASK) == BASE_FIELD)
        return field_address + number;
    if ((encoding & BASE_MASK) != BASE_NONE)
        cursor->overrun = true;
    return number;
}

/* What follows an entry's length. Empty for the terminator and for a damaged length. */
static struct cursor open_entry(const struct elf_image *image, uint64_t address)
{
    struct cursor cursor = elf_image_cursor(image, address);
    uint32_t length = cursor_u32(&cursor);
    const uint8_t *body = cursor_take(&cursor, length);
    return cursor_over(body, body ? length : 0);
}

static bool read_common_entry(const struct elf_image *image, uint64_t address, uint8_t *encoding)
{
    struct cursor entry = open_entry(image, address);
    uint32_t id = cursor_u32(&entry);
    uint64_t version = cursor_uint(&entry, 1);
    if (entry.overrun || id != 0 || (version != 1 && version != 3))
        return false;
    const char *augmentation = (const char *)entry.at;
    size_t length = strnlen(augmentation, MIN(entry.left, MAX_AUGMENTATION));
    if (length == MAX_AUGMENTATION || !cursor_take(&entry, length + 1))
        return false;

    *encoding = FORMAT_NATIVE;
    if (augmentation[0] != 'z')
        return length == 0;
    cursor_uleb128(&entry); /* code alignment */
    cursor_uleb128(&entry); /* data alignment */
    cursor_uleb128(&entry); /* return address register */
    cursor_uleb128(&entry); /* size of the data that the letters describe */
    for (const char *letter = augmentation + 1; *letter; letter++) {
        if (*letter == 'R')
            *encoding = (uint8_t)cursor_uint(&entry, 1);
        else if (*letter == 'P')
            read_number(&entry, (uint8_t)cursor_uint(&entry, 1));
        else if (*letter == 'L')
            cursor_take(&entry, 1);
        else if (*letter != 'S')
            return false;
    }
    return !entry.overrun;
}

static bool read_description(const struct elf_image *image, uint64_t address,
                             struct elf_function *function)
{
    struct cursor entry = open_entry(image, address);
    uint64_t link_address = address + sizeof(uint32_t);
    uint32_t link = cursor_u32(&entry);
    uint8_t encoding;
    if (link == 0 || !read_common_entry(image, link_address - link, &encoding))
        return false;
    function->start = read_pointer(&entry, encoding, link_address + sizeof(link));
    uint64_t size = read_number(&entry, encoding);
    function->end = function->start + size;
    return !entry.overrun && size > 0 && elf_image_bytes(image, function->start, size);
}

static bool use_header_table(struct elf_image *image)
{
    const Elf64_Phdr *segment = elf_image_program_header(image, PT_GNU_EH_FRAME);
    if (!segment)
        return false;
    struct cursor header = elf_image_cursor(image, segment->p_vaddr);
    uint64_t version = cursor_uint(&header, 1);
    uint8_t section_encoding = (uint8_t)cursor_uint(&header, 1);
    uint8_t count_encoding = (uint8_t)cursor_uint(&header, 1);
    uint8_t row_encoding = (uint8_t)cursor_uint(&header, 1);
    read_number(&header, section_encoding);
    uint64_t count = read_number(&header, count_encoding);
    if (header.overrun || version != 1 || row_encoding != (BASE_HEADER | FORMAT_S32) ||
        count == 0 || count > header.left / sizeof(struct table_row))
        return false;
    image->frame_header_address = segment->p_vaddr;
    image->frame_table = cursor_over(header.at, count * sizeof(struct table_row));
    return true;
}

static int compare_functions(const void *left, const void *right)
{
    const struct elf_function *a = left, *b = right;
    return (a->start > b->start) - (a->start < b->start);
}

static void scan_section(struct elf_image *image)
{
    Elf64_Shdr section;
    if (!elf_image_section_header(image, ".eh_frame", &section) ||
        section.sh_size > ELF_MAX_SECTION_BYTES)
        return;
    for (uint64_t offset = 0; offset < section.sh_size;) {
        size_t length = open_entry(image, section.sh_addr + offset).left;
        if (length == 0)
            break;
        struct elf_function function;
        if (read_description(image, section.sh_addr + offset, &function))
            g_array_append_val(image->scanned_functions, function);
        offset += sizeof(uint32_t) + length;
    }
    g_array_sort(image->scanned_functions, compare_functions);
}

void eh_frame_index(struct elf_image *image)
{
    if (!use_header_table(image))
        scan_section(image);
}

static struct table_row row_at(const struct elf_image *image, size_t index)
{
    struct table_row row;
    memcpy(&row, image->frame_table.at + index * sizeof(row), sizeof(row));
    return row;
}

/* The next three read the header's table if there is one, and otherwise the scan's results. */
static size_t function_count(const struct elf_image *image)
{
    return image->frame_table.at ? image->frame_table.left / sizeof(struct table_row)
                                 : image->scanned_functions->len;
}

static uint64_t function_start(const struct elf_image *image, size_t index)
{
    if (image->frame_table.at)
        return image->frame_header_address + (uint64_t)row_at(image, index).function;
    return g_array_index(image->scanned_functions, struct elf_function, index).start;
}

static bool function_bounds(const struct elf_image *image, size_t index,
                            struct elf_function *function)
{
    if (image->frame_table.at) {
        uint64_t offset = (uint64_t)row_at(image, index).description;
        return read_description(image, image->frame_header_address + offset, function);
    }
    *function = g_array_index(image->scanned_functions, struct elf_function, index);
    return true;
}

bool elf_image_function_at(const struct elf_image *image, uint64_t address,
                           struct elf_function *function)
{
    size_t low = 0, high = function_count(image);
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (function_start(image, middle) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    struct elf_function nearest;
    if (low == 0 || !function_bounds(image, low - 1, &nearest) || address < nearest.start ||
        address >= nearest.end)
        return false;
    *function = nearest;
    return true;
}

const struct elf_segment *elf_image_unwind_segment(const struct elf_image *image, uint64_t *header)
{
    *header = image->frame_header_address;
    for (size_t i = 0; image->frame_table.at && i < image->segment_count; i++) {
        if (*header - image->segments[i].address < image->segments[i].file_size)
            return &image->segments[i];
    }
    return NULL;
}
