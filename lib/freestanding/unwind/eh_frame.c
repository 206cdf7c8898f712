#include "freestanding/unwind/eh_frame.h"

#define MAX_AUGMENTATION_LENGTH 8

/* Pointer encodings, from the Linux Standard Base: a format, and what the number is added to. */
enum {
    FORMAT_MASK = 0x0f,
    DW_EH_PE_absptr = 0x00,
    DW_EH_PE_uleb128 = 0x01,
    DW_EH_PE_udata2 = 0x02,
    DW_EH_PE_udata4 = 0x03,
    DW_EH_PE_udata8 = 0x04,
    DW_EH_PE_sdata2 = 0x0a,
    DW_EH_PE_sdata4 = 0x0b,
    DW_EH_PE_sdata8 = 0x0c,
    BASE_MASK = 0xf0,
    DW_EH_PE_pcrel = 0x10,
    DW_EH_PE_datarel = 0x30,
};

/* Both are relative to .eh_frame_hdr. */
struct index_row {
    int32_t function;
    int32_t fde;
};

/* How a CIE says that its FDEs are written. */
struct fde_format {
    uint8_t encoding;
    bool has_augmentation_data;
};

__attribute__((noinline)) uint64_t cfi_uint(struct cursor *cursor, size_t size)
{
    return cursor_uint(cursor, size);
}

__attribute__((noinline)) uint64_t cfi_uleb128(struct cursor *cursor)
{
    return cursor_uleb128(cursor);
}

uint64_t cfi_sleb128(struct cursor *cursor)
{
    size_t before = cursor->left;
    uint64_t value = cfi_uleb128(cursor);
    size_t bits = 7 * (before - cursor->left);
    return bits && bits < 64 && value >> (bits - 1) ? value | ~0ULL << bits : value;
}

struct cursor cfi_block(struct cursor *cursor, uint64_t size)
{
    const uint8_t *bytes = cursor_take(cursor, size);
    return (struct cursor){bytes, bytes ? size : 0, !bytes};
}

static uint64_t take_encoded(struct cursor *cursor, uint8_t encoding)
{
    switch (encoding & FORMAT_MASK) {
    case DW_EH_PE_absptr:
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
        return cfi_uint(cursor, 8);
    case DW_EH_PE_uleb128:
        return cfi_uleb128(cursor);
    case DW_EH_PE_udata2:
        return cfi_uint(cursor, 2);
    case DW_EH_PE_udata4:
        return cfi_uint(cursor, 4);
    case DW_EH_PE_sdata2:
        return (uint64_t)(int16_t)cfi_uint(cursor, 2);
    case DW_EH_PE_sdata4:
        return (uint64_t)(int32_t)cfi_uint(cursor, 4);
    default:
        cursor->overrun = true;
        return 0;
    }
}

static struct cursor cursor_at(const struct unwind_tables *tables, uint64_t address)
{
    uint64_t offset = address - tables->address;
    return offset < tables->size ? cursor_over(tables->bytes + offset, tables->size - offset)
                                 : (struct cursor){.overrun = true};
}

/* The rows of the index, which are sorted by function. Empty if it cannot be used. */
static struct cursor index_rows(const struct unwind_tables *tables)
{
    struct cursor header = cursor_at(tables, tables->header);
    uint64_t version = cfi_uint(&header, 1);
    uint8_t section_encoding = (uint8_t)cfi_uint(&header, 1);
    uint8_t count_encoding = (uint8_t)cfi_uint(&header, 1);
    uint8_t row_encoding = (uint8_t)cfi_uint(&header, 1);
    take_encoded(&header, section_encoding);
    uint64_t count = take_encoded(&header, count_encoding);
    if (version != 1 || row_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4) ||
        count > header.left / sizeof(struct index_row))
        count = 0;
    return cfi_block(&header, count * sizeof(struct index_row));
}

bool eh_frame_has_index(const struct unwind_tables *tables)
{
    return index_rows(tables).left > 0;
}

uint64_t eh_frame_search(const struct unwind_tables *tables, uint64_t address)
{
    struct cursor rows = index_rows(tables);
    struct index_row row;
    uint64_t found = 0;
    for (uint64_t low = 0, high = rows.left / sizeof(row); low < high;) {
        uint64_t middle = low + (high - low) / 2;
        __builtin_memcpy(&row, rows.at + middle * sizeof(row), sizeof(row));
        if (tables->header + (uint64_t)row.function <= address) {
            found = tables->header + (uint64_t)row.fde;
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return found;
}

struct cursor eh_frame_entry(const struct unwind_tables *tables, uint64_t address)
{
    struct cursor cursor = cursor_at(tables, address);
    return cfi_block(&cursor, cfi_uint(&cursor, 4));
}

/* Each letter after the "z" of a CIE's augmentation string has its own part of `data`. */
static bool read_augmentation(struct cursor *letters, struct cursor data, struct fde *fde,
                              struct fde_format *format)
{
    for (uint64_t letter; (letter = cfi_uint(letters, 1));) {
        fde->has_personality |= letter == 'P';
        if (letter == 'R')
            format->encoding = (uint8_t)cfi_uint(&data, 1);
        else if (letter == 'P')
            take_encoded(&data, (uint8_t)cfi_uint(&data, 1));
        else if (letter == 'L')
            cfi_uint(&data, 1);
        else if (letter == 'S')
            fde->is_signal_frame = true;
        else
            return false;
    }
    return !data.overrun;
}

static bool read_cie(struct cursor cie, struct fde *fde, struct fde_format *format)
{
    uint64_t id = cfi_uint(&cie, 4);
    uint64_t version = cfi_uint(&cie, 1);
    if (id != 0 || (version != 1 && version != 3))
        return false;
    struct cursor letters = cie;
    for (int length = 0; cfi_uint(&cie, 1); length++) {
        if (length == MAX_AUGMENTATION_LENGTH)
            return false;
    }
    fde->code_factor = cfi_uleb128(&cie);
    fde->data_factor = cfi_sleb128(&cie);
    fde->return_register = cfi_uleb128(&cie);
    fde->is_signal_frame = fde->has_personality = false;
    uint64_t first_letter = cfi_uint(&letters, 1);
    *format = (struct fde_format){DW_EH_PE_absptr, first_letter == 'z'};
    if (first_letter &&
        (first_letter != 'z' ||
         !read_augmentation(&letters, cfi_block(&cie, cfi_uleb128(&cie)), fde, format)))
        return false;
    fde->initial_instructions = cie;
    return !cie.overrun;
}

bool eh_frame_read_fde(const struct unwind_tables *tables, uint64_t address, struct fde *fde)
{
    struct cursor entry = eh_frame_entry(tables, address);
    /* The length is followed by the distance back to the CIE, and then by the code's start. */
    uint64_t distance_field = address + 4, start_field = address + 8;
    uint64_t distance = cfi_uint(&entry, 4);
    struct fde_format format;
    if (!distance || !read_cie(eh_frame_entry(tables, distance_field - distance), fde, &format))
        return false;
    uint8_t base = format.encoding & BASE_MASK;
    fde->start = take_encoded(&entry, format.encoding) + (base == DW_EH_PE_pcrel ? start_field : 0);
    fde->size = take_encoded(&entry, format.encoding);
    if (format.has_augmentation_data)
        cfi_block(&entry, cfi_uleb128(&entry));
    fde->instructions = entry;
    return !entry.overrun && (base == DW_EH_PE_absptr || base == DW_EH_PE_pcrel);
}
