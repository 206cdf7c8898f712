/* Lookups are scans, whose time no choice of names in the target's file can make worse. */
#include <string.h>

#include "debuginfo/elf_private.h"

#define VERSION_IS_HIDDEN 0x8000
#define MAX_HASHED_BYTES 32

struct string_table string_table_over(const void *data, size_t size)
{
    const char *text = data;
    const char *last_nul = size ? memrchr(text, '\0', size) : NULL;
    return (struct string_table){text, last_nul ? (size_t)(last_nul - text) + 1 : 0};
}

const char *string_table_at(const struct string_table *table, uint64_t offset)
{
    return offset < table->size ? table->text + offset : NULL;
}

static Elf64_Sym symbol_at(const struct symbol_table *table, size_t index)
{
    Elf64_Sym entry;
    memcpy(&entry, table->entries + index * sizeof(entry), sizeof(entry));
    return entry;
}

static bool defines(const Elf64_Sym *entry, unsigned type)
{
    return ELF64_ST_TYPE(entry->st_info) == type && entry->st_shndx != SHN_UNDEF &&
           entry->st_shndx != SHN_ABS;
}

/* A name may also belong to file-local symbols and to old versions kept for old programs. */
static bool is_default_for_its_name(const struct symbol_table *table, size_t index)
{
    Elf64_Versym version = 0;
    if (table->versions)
        memcpy(&version, table->versions + index * sizeof(version), sizeof(version));
    return !(version & VERSION_IS_HIDDEN) &&
           ELF64_ST_BIND(symbol_at(table, index).st_info) != STB_LOCAL;
}

static uint32_t hash_of(const char *name)
{
    uint32_t hash = 0;
    for (size_t at = 0; name && name[at] && at < MAX_HASHED_BYTES; at++)
        hash = hash * 33 + (uint8_t)name[at];
    return hash;
}

/* An attach looks up hundreds of names, and reading each symbol's every time took a fifth of it. */
static const uint32_t *name_hashes(const struct symbol_table *table)
{
    if (!table->name_hashes) {
        uint32_t *hashes = g_new(uint32_t, table->count + 1);
        for (size_t i = 0; i < table->count; i++)
            hashes[i] = hash_of(string_table_at(&table->names, symbol_at(table, i).st_name));
        ((struct symbol_table *)table)->name_hashes = hashes;
    }
    return table->name_hashes;
}

static bool find_by_name(const struct symbol_table *table, const char *name, bool exported,
                         struct elf_symbol *symbol)
{
    bool found = false;
    const uint32_t *hashes = name_hashes(table);
    uint32_t hash = hash_of(name);
    for (size_t i = 0; i < table->count; i++) {
        if (hashes[i] != hash)
            continue;
        Elf64_Sym entry = symbol_at(table, i);
        const char *candidate = string_table_at(&table->names, entry.st_name);
        if (!candidate || strcmp(candidate, name) != 0 ||
            !(defines(&entry, STT_FUNC) || defines(&entry, STT_OBJECT)))
            continue;
        bool is_default = is_default_for_its_name(table, i);
        if (is_default || !found)
            *symbol = (struct elf_symbol){entry.st_value, entry.st_size, exported};
        if (is_default)
            return true;
        found = true;
    }
    return found;
}

/* A global name is better known than a local alias of it. */
static const char *find_by_address(const struct symbol_table *table, uint64_t address)
{
    const char *local = NULL;
    for (size_t i = 0; i < table->count; i++) {
        Elf64_Sym entry = symbol_at(table, i);
        if (entry.st_value != address || !defines(&entry, STT_FUNC))
            continue;
        const char *name = string_table_at(&table->names, entry.st_name);
        if (!name || !*name)
            continue;
        if (ELF64_ST_BIND(entry.st_info) != STB_LOCAL)
            return name;
        local = local ? local : name;
    }
    return local;
}

bool elf_image_has_symtab(const struct elf_image *image)
{
    return image->symtab.count > 0;
}

bool elf_image_find_symbol(const struct elf_image *image, const char *name,
                           struct elf_symbol *symbol)
{
    return find_by_name(&image->dynsym, name, true, symbol) ||
           find_by_name(&image->symtab, name, false, symbol);
}

uint64_t elf_image_export(const struct elf_image *image, const char *name)
{
    struct elf_symbol symbol;
    return image && elf_image_find_symbol(image, name, &symbol) && symbol.exported ? symbol.address
                                                                                   : 0;
}

const char *elf_image_function_name(const struct elf_image *image, uint64_t address)
{
    const char *name = find_by_address(&image->dynsym, address);
    return name ? name : find_by_address(&image->symtab, address);
}

void elf_image_visit_symbols(const struct elf_image *image,
                             void (*visit)(void *context, const char *name,
                                           struct elf_symbol symbol),
                             void *context)
{
    const struct symbol_table *tables[] = {&image->dynsym, &image->symtab};
    for (size_t table = 0; table < G_N_ELEMENTS(tables); table++) {
        for (size_t i = 0; i < tables[table]->count; i++) {
            Elf64_Sym entry = symbol_at(tables[table], i);
            const char *name = string_table_at(&tables[table]->names, entry.st_name);
            if (name && *name && entry.st_size &&
                (defines(&entry, STT_FUNC) || defines(&entry, STT_OBJECT)))
                visit(context, name,
                      (struct elf_symbol){entry.st_value, entry.st_size, table == 0});
        }
    }
}
