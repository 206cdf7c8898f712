/* Follows the dynamic section to .dynsym and the relocations, as the loader does. */
#include <string.h>

#include "debuginfo/elf_private.h"

enum table {
    SYMBOLS,
    NAMES,
    VERSIONS,
    SYSV_HASH,
    GNU_HASH,
    RELOCATIONS,
    PLT_RELOCATIONS,
    TABLE_COUNT
};

static const struct {
    uint64_t address_tag;
    uint64_t size_tag;
} table_tags[TABLE_COUNT] = {
    [SYMBOLS] = {DT_SYMTAB, DT_NULL},
    [NAMES] = {DT_STRTAB, DT_STRSZ},
    [VERSIONS] = {DT_VERSYM, DT_NULL},
    [SYSV_HASH] = {DT_HASH, DT_NULL},
    [GNU_HASH] = {DT_GNU_HASH, DT_NULL},
    [RELOCATIONS] = {DT_RELA, DT_RELASZ},
    [PLT_RELOCATIONS] = {DT_JMPREL, DT_PLTRELSZ},
};

struct extent {
    uint64_t address; /* 0 if the module has no such table */
    uint64_t size;
};

uint64_t elf_image_dynamic_address(const struct elf_image *image)
{
    const Elf64_Phdr *header = elf_image_program_header(image, PT_DYNAMIC);
    return header ? header->p_vaddr : 0;
}

const struct elf_got_slot *elf_image_got_slots(const struct elf_image *image, size_t *count)
{
    *count = image->got_slots->len;
    return (const void *)image->got_slots->data;
}

static void read_extents(struct cursor entries, struct extent tables[TABLE_COUNT])
{
    for (uint64_t tag; (tag = cursor_u64(&entries)) != DT_NULL;) {
        uint64_t value = cursor_u64(&entries);
        for (int i = 0; i < TABLE_COUNT; i++) {
            if (tag == table_tags[i].address_tag)
                tables[i].address = value;
            else if (tag == table_tags[i].size_tag)
                tables[i].size = value;
        }
    }
}

/*
 * glibc adds the load bias to all of these entries in place. musl adds it to none, and then taking
 * it away leads out of the image.
 */
static void remove_load_bias(const struct elf_image *image, struct extent tables[TABLE_COUNT])
{
    if (!elf_image_bytes(image, tables[SYMBOLS].address - image->load_bias, sizeof(Elf64_Sym)))
        return;
    for (int i = 0; i < TABLE_COUNT; i++) {
        if (tables[i].address)
            tables[i].address -= image->load_bias;
    }
}

/* Only the tables that have a size tag are cut to it; the others run to their segment's end. */
static struct cursor open_table(const struct elf_image *image,
                                const struct extent tables[TABLE_COUNT], enum table table)
{
    if (!tables[table].address)
        return cursor_over(NULL, 0);
    struct cursor cursor = elf_image_cursor(image, tables[table].address);
    if (table_tags[table].size_tag != DT_NULL)
        cursor.left = MIN(cursor.left, tables[table].size);
    return cursor;
}

static uint64_t count_by_sysv_hash(struct cursor hash)
{
    cursor_u32(&hash); /* the number of buckets */
    return cursor_u32(&hash);
}

/* The table holds no count, but its chains are in symbol order: the last one ends the symbols. */
static uint64_t count_by_gnu_hash(struct cursor hash)
{
    uint32_t bucket_count = cursor_u32(&hash);
    uint32_t first_hashed = cursor_u32(&hash);
    uint64_t bloom_words = cursor_u32(&hash);
    cursor_u32(&hash); /* the Bloom filter's shift */
    cursor_take(&hash, bloom_words * sizeof(uint64_t));

    uint64_t last = 0;
    for (uint32_t i = 0; i < bucket_count && !hash.overrun; i++) {
        uint32_t chain_start = cursor_u32(&hash);
        last = MAX(last, chain_start);
    }
    if (last < first_hashed)
        return first_hashed;

    cursor_take(&hash, (last - first_hashed) * sizeof(uint32_t));
    while (!(cursor_u32(&hash) & 1) && !hash.overrun)
        last++;
    return hash.overrun ? 0 : last + 1;
}

static void index_symbols(struct elf_image *image, const struct extent tables[TABLE_COUNT])
{
    struct cursor symbols = open_table(image, tables, SYMBOLS);
    struct cursor names = open_table(image, tables, NAMES);
    struct cursor versions = open_table(image, tables, VERSIONS);
    uint64_t count = tables[GNU_HASH].address
                         ? count_by_gnu_hash(open_table(image, tables, GNU_HASH))
                         : count_by_sysv_hash(open_table(image, tables, SYSV_HASH));
    count = MIN(count, symbols.left / sizeof(Elf64_Sym));
    image->dynsym = (struct symbol_table){
        .entries = symbols.at,
        .count = count,
        .versions = cursor_take(&versions, count * sizeof(Elf64_Versym)),
        .names = string_table_over(names.at, names.left),
    };
}

/* Not bounded by dynsym.count, which misses the imports of a module that exports nothing. */
static const char *relocated_symbol(const struct elf_image *image, struct cursor symbols,
                                    uint64_t index)
{
    cursor_take(&symbols, index * sizeof(Elf64_Sym));
    uint32_t name = cursor_u32(&symbols);
    return name ? string_table_at(&image->dynsym.names, name) : NULL;
}

static void index_got_slots(struct elf_image *image, struct cursor symbols,
                            struct cursor relocations)
{
    for (const uint8_t *entry; (entry = cursor_take(&relocations, sizeof(Elf64_Rela)));) {
        Elf64_Rela relocation;
        memcpy(&relocation, entry, sizeof(relocation));
        uint32_t type = ELF64_R_TYPE(relocation.r_info);
        if (type != R_X86_64_JUMP_SLOT && type != R_X86_64_GLOB_DAT)
            continue;
        struct elf_got_slot slot = {
            .address = relocation.r_offset,
            .symbol = relocated_symbol(image, symbols, ELF64_R_SYM(relocation.r_info)),
        };
        if (slot.symbol && elf_image_bytes(image, slot.address, sizeof(uint64_t)))
            g_array_append_val(image->got_slots, slot);
    }
}

void elf_dynamic_index(struct elf_image *image)
{
    uint64_t address = elf_image_dynamic_address(image);
    if (!address)
        return;
    struct extent tables[TABLE_COUNT] = {0};
    read_extents(elf_image_cursor(image, address), tables);
    remove_load_bias(image, tables);
    index_symbols(image, tables);

    struct cursor symbols = open_table(image, tables, SYMBOLS);
    index_got_slots(image, symbols, open_table(image, tables, RELOCATIONS));
    /* Some linkers count the PLT's relocations as part of the others. */
    if (tables[PLT_RELOCATIONS].address - tables[RELOCATIONS].address >= tables[RELOCATIONS].size)
        index_got_slots(image, symbols, open_table(image, tables, PLT_RELOCATIONS));
}
