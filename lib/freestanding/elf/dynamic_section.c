#include "freestanding/elf/dynamic_section.h"

#include "port.h"

#define MAX_DYNAMIC_ENTRIES 1024
#define MAX_RELOCATIONS (1U << 22)
#define MAX_CHAIN_LENGTH 4096
#define VERSION_IS_HIDDEN 0x8000

static void note_entry(struct linked_module *module, const Elf64_Dyn *entry, uint64_t *relative)
{
    uint64_t value = entry->d_un.d_val;
    /* glibc adds the bias to these in place, and musl does not. */
    uint64_t address =
        memory_range_has(module->layout.image, value) ? value : module->layout.bias + value;
    switch (entry->d_tag) {
    case DT_DEBUG:
        module->debug = value;
        break;
    case DT_SYMTAB:
        module->symbols = address;
        break;
    case DT_STRTAB:
        module->names.start = address;
        break;
    case DT_STRSZ:
        module->names.size = value;
        break;
    case DT_VERSYM:
        module->versions = address;
        break;
    case DT_GNU_HASH:
        module->gnu_hash = address;
        break;
    case DT_HASH:
        module->sysv_hash = address;
        break;
    case DT_RELA:
        module->relocations[0].start = address;
        break;
    case DT_RELASZ:
        module->relocations[0].size = value;
        break;
    case DT_RELACOUNT:
        *relative = value * sizeof(Elf64_Rela);
        break;
    case DT_JMPREL:
        module->relocations[1].start = address;
        break;
    case DT_PLTRELSZ:
        module->relocations[1].size = value;
        break;
    default:
        break;
    }
}

bool linked_module_read(const struct memory_reader *reader, struct module_layout layout,
                        struct linked_module *module)
{
    *module = (struct linked_module){.layout = layout};
    uint64_t dynamic = layout.dynamic;
    uint64_t relative = 0;
    Elf64_Dyn entry;
    for (uint64_t i = 0;
         dynamic && i < MAX_DYNAMIC_ENTRIES &&
         MEMORY_READ(reader, dynamic + i * sizeof(entry), entry) && entry.d_tag != DT_NULL;
         i++)
        note_entry(module, &entry, &relative);

    struct memory_range *data = &module->relocations[0];
    /* Some linkers count the PLT's relocations as part of the others. */
    if (memory_range_has(*data, module->relocations[1].start))
        data->size = module->relocations[1].start - data->start;
    /* Skip the relative relocations, which come first and have no symbol. */
    if (relative <= data->size)
        *data = (struct memory_range){data->start + relative, data->size - relative};
    return module->symbols && module->names.start;
}

static bool is_slot(const struct linked_module *module, const Elf64_Rela *relocation)
{
    uint32_t type = ELF64_R_TYPE(relocation->r_info);
    uint64_t address = module->layout.bias + relocation->r_offset;
    /* An absolute relocation is for a variable that starts out as a pointer to a function. */
    bool holds_symbol = type == RELOCATION_JUMP_SLOT || type == RELOCATION_GLOB_DAT ||
                        (type == RELOCATION_ABSOLUTE && relocation->r_addend == 0);
    return holds_symbol && ELF64_R_SYM(relocation->r_info) && address % sizeof(uint64_t) == 0 &&
           memory_range_has(module->layout.data, address);
}

bool linked_module_next_slot(const struct memory_reader *reader, const struct linked_module *module,
                             uint64_t *position, struct linked_slot *slot)
{
    Elf64_Rela relocation;
    uint64_t in_first = module->relocations[0].size / sizeof(relocation);
    while (*position < MAX_RELOCATIONS) {
        bool in_plt = *position >= in_first;
        struct memory_range table = module->relocations[in_plt];
        uint64_t offset = (*position - (in_plt ? in_first : 0)) * sizeof(relocation);
        ++*position;
        if (offset + sizeof(relocation) > table.size ||
            !MEMORY_READ(reader, table.start + offset, relocation))
            break;
        if (!is_slot(module, &relocation))
            continue;
        *slot =
            (struct linked_slot){module->layout.bias + relocation.r_offset,
                                 ELF64_R_SYM(relocation.r_info), ELF64_R_TYPE(relocation.r_info)};
        return true;
    }
    return false;
}

bool linked_module_symbol_name(const struct memory_reader *reader,
                               const struct linked_module *module, uint32_t symbol,
                               char name[LINKED_NAME_SIZE])
{
    Elf64_Word offset;
    if (!MEMORY_READ(reader, module->symbols + symbol * sizeof(Elf64_Sym), offset) ||
        offset >= module->names.size)
        return false;
    uint64_t left = module->names.size - offset;
    size_t size = left < LINKED_NAME_SIZE ? left : LINKED_NAME_SIZE;
    if (!memory_read(reader, module->names.start + offset, name, size))
        return false;
    for (size_t i = 0; i < size; i++) {
        if (!name[i])
            return true;
    }
    return false;
}

static bool is_definition(const struct memory_reader *reader, const struct linked_module *module,
                          uint32_t index, const char *name, uint64_t *address)
{
    char found[LINKED_NAME_SIZE];
    Elf64_Sym symbol;
    Elf64_Versym version = 0;
    if (!linked_module_symbol_name(reader, module, index, found) || !text_equal(found, name) ||
        !MEMORY_READ(reader, module->symbols + index * sizeof(symbol), symbol) ||
        symbol.st_shndx == SHN_UNDEF ||
        (module->versions &&
         !MEMORY_READ(reader, module->versions + index * sizeof(version), version)) ||
        version & VERSION_IS_HIDDEN)
        return false;
    *address =
        ELF64_ST_TYPE(symbol.st_info) == STT_FUNC ? module->layout.bias + symbol.st_value : 0;
    return true;
}

static bool find_by_gnu_hash(const struct memory_reader *reader, const struct linked_module *module,
                             const char *name, uint64_t *address)
{
    uint32_t hash = 5381;
    for (const char *at = name; *at; at++)
        hash = hash * 33 + (uint8_t)*at;
    struct {
        uint32_t bucket_count, first_hashed, bloom_words, bloom_shift;
    } table;
    if (!MEMORY_READ(reader, module->gnu_hash, table) || !table.bucket_count)
        return false;
    uint64_t buckets = module->gnu_hash + sizeof(table) + table.bloom_words * sizeof(uint64_t);
    uint64_t chains = buckets + table.bucket_count * sizeof(uint32_t);
    uint32_t index;
    if (!MEMORY_READ(reader, buckets + hash % table.bucket_count * sizeof(index), index) ||
        !index || index < table.first_hashed)
        return false;
    uint32_t link = 0;
    for (int steps = 0; !(link & 1) && steps < MAX_CHAIN_LENGTH; steps++, index++) {
        if (!MEMORY_READ(reader, chains + (index - table.first_hashed) * sizeof(link), link))
            break;
        if ((link | 1) == (hash | 1) && is_definition(reader, module, index, name, address))
            return true;
    }
    return false;
}

static bool find_by_sysv_hash(const struct memory_reader *reader,
                              const struct linked_module *module, const char *name,
                              uint64_t *address)
{
    uint32_t hash = 0;
    for (const char *at = name; *at; at++) {
        hash = (hash << 4) + (uint8_t)*at;
        hash = (hash ^ (hash >> 24 & 0xf0)) & 0x0fffffff;
    }
    uint32_t bucket_count;
    if (!MEMORY_READ(reader, module->sysv_hash, bucket_count) || !bucket_count)
        return false;
    uint64_t buckets = module->sysv_hash + 2 * sizeof(uint32_t);
    uint64_t place = hash % bucket_count;
    uint32_t index;
    for (int steps = 0; steps < MAX_CHAIN_LENGTH &&
                        MEMORY_READ(reader, buckets + place * sizeof(index), index) && index;
         steps++) {
        if (is_definition(reader, module, index, name, address))
            return true;
        place = (uint64_t)bucket_count + index;
    }
    return false;
}

bool linked_module_defines(const struct memory_reader *reader, const struct linked_module *module,
                           const char *name, uint64_t *address)
{
    *address = 0;
    if (module->gnu_hash)
        return find_by_gnu_hash(reader, module, name, address);
    return module->sysv_hash && find_by_sysv_hash(reader, module, name, address);
}
