/* Indexes an image's .dynsym and GOT slots, which the dynamic section leads to. */
#include <string.h>

#include "debuginfo/elf_private.h"
#include "freestanding/elf/dynamic_section.h"
#include "port.h"

const struct elf_got_slot *elf_image_got_slots(const struct elf_image *image, size_t *count)
{
    *count = image->got_slots->len;
    return (const void *)image->got_slots->data;
}

/* Addresses in this file include the load bias, as those of a struct linked_module do. */
static bool read_image(void *context, uint64_t address, void *buffer, size_t size)
{
    const struct elf_image *image = context;
    const uint8_t *bytes = elf_image_bytes(image, address - image->load_bias, size);
    if (bytes)
        memcpy(buffer, bytes, size);
    return bytes != NULL;
}

/* It runs to the end of the table's segment, and is empty if the module has no such table. */
static struct cursor open_table(const struct elf_image *image, uint64_t address)
{
    return address ? elf_image_cursor(image, address - image->load_bias) : cursor_over(NULL, 0);
}

static uint64_t count_by_sysv_hash(struct cursor hash)
{
    cursor_u32(&hash); /* the number of buckets */
    return cursor_u32(&hash);
}

/* DT_GNU_HASH has no count, but its chains are in symbol order, so the last ends the symbols. */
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

static void index_symbols(struct elf_image *image, const struct linked_module *module)
{
    struct cursor symbols = open_table(image, module->symbols);
    struct cursor names = open_table(image, module->names.start);
    struct cursor versions = open_table(image, module->versions);
    uint64_t count = module->gnu_hash ? count_by_gnu_hash(open_table(image, module->gnu_hash))
                                      : count_by_sysv_hash(open_table(image, module->sysv_hash));
    count = MIN(count, symbols.left / sizeof(Elf64_Sym));
    image->dynsym = (struct symbol_table){
        .entries = symbols.at,
        .count = count,
        .versions = cursor_take(&versions, count * sizeof(Elf64_Versym)),
        .names = string_table_over(names.at, MIN(names.left, module->names.size)),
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

static void index_got_slots(struct elf_image *image, const struct memory_reader *memory,
                            const struct linked_module *module)
{
    struct cursor symbols = open_table(image, module->symbols);
    struct linked_slot linked;
    for (uint64_t at = 0; linked_module_next_slot(memory, module, &at, &linked);) {
        struct elf_got_slot slot = {linked.address - image->load_bias,
                                    relocated_symbol(image, symbols, linked.symbol)};
        if (linked.type != RELOCATION_ABSOLUTE && slot.symbol &&
            elf_image_bytes(image, slot.address, sizeof(uint64_t)))
            g_array_append_val(image->got_slots, slot);
    }
}

void elf_dynamic_index(struct elf_image *image)
{
    struct memory_reader memory = {read_image, image};
    struct linked_module module;
    if (!linked_module_read(&memory, image->layout, &module))
        return;
    index_symbols(image, &module);
    index_got_slots(image, &memory, &module);
}
