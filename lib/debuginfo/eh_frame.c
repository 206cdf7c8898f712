/* Function bounds from the unwind tables, which survive stripping. */
#include <stdlib.h>

#include "debuginfo/elf_file.h"

static struct unwind_tables tables_around(const struct elf_image *image, uint64_t address)
{
    const struct elf_segment *segment = elf_image_segment_at(image, address);
    if (!segment)
        return (struct unwind_tables){0};
    return (struct unwind_tables){segment->bytes, segment->address, segment->file_size, address};
}

/* An FDE need not be in the same segment as the index. */
static bool read_bounds(const struct elf_image *image, uint64_t fde_address,
                        struct elf_function *function)
{
    struct unwind_tables tables = tables_around(image, fde_address);
    struct fde fde;
    if (!fde_address || !eh_frame_read_fde(&tables, fde_address, &fde))
        return false;
    *function = (struct elf_function){fde.start, fde.start + fde.size};
    return fde.size > 0 && elf_image_bytes(image, fde.start, fde.size);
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
    struct unwind_tables tables = tables_around(image, section.sh_addr);
    for (uint64_t offset = 0; offset < section.sh_size;) {
        size_t length = eh_frame_entry(&tables, section.sh_addr + offset).left;
        if (length == 0)
            break;
        struct elf_function function;
        if (read_bounds(image, section.sh_addr + offset, &function))
            g_array_append_val(image->scanned_functions, function);
        offset += sizeof(uint32_t) + length;
    }
    g_array_sort(image->scanned_functions, compare_functions);
}

void eh_frame_index(struct elf_image *image)
{
    uint64_t header = image->layout.eh_frame_header;
    struct unwind_tables tables = tables_around(image, header - image->load_bias);
    if (header && eh_frame_has_index(&tables))
        image->unwind_tables = tables;
    else
        scan_section(image);
}

static int compare_address_to_function(const void *key, const void *element)
{
    uint64_t address = *(const uint64_t *)key;
    const struct elf_function *function = element;
    return (address >= function->end) - (address < function->start);
}

bool elf_image_function_at(const struct elf_image *image, uint64_t address,
                           struct elf_function *function)
{
    const GArray *scanned = image->scanned_functions;
    struct elf_function nearest;
    const struct elf_function *found = NULL;
    if (scanned->len)
        found = bsearch(&address, scanned->data, scanned->len, sizeof(*found),
                        compare_address_to_function);
    else if (read_bounds(image, eh_frame_search(&image->unwind_tables, address), &nearest) &&
             compare_address_to_function(&address, &nearest) == 0)
        found = &nearest;
    if (found)
        *function = *found;
    return found != NULL;
}

const struct unwind_tables *elf_image_unwind_tables(const struct elf_image *image)
{
    return image->unwind_tables.size ? &image->unwind_tables : NULL;
}
