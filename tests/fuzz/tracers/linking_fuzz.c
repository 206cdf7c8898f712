/* Edits a loaded module that calls its own malloc(), and looks for that slot. */
#include <elf.h>

#include "../support.h"
#include "freestanding/elf/imports.h"
#include "inject/remote_reader.h"
#include "port.h"

enum {
    BIAS = 0x1000,
    HEADERS = 0x40,
    DYNAMIC = 0x100,
    SYMBOLS = 0x200,
    NAMES = 0x280,
    GNU_HASH = 0x300,
    SYSV_HASH = 0x340,
    RELOCATION = 0x380,
    SLOT = 0x400,
    FUNCTION = 0x500,
    SIZE = 0x1000,
};

static void count(void *found, const struct linked_module *module, const struct import_slot *slot)
{
    require(memory_range_has(module->layout.data, slot->address) &&
            slot->binding.import < IMPORT_COUNT);
    *(int *)found += slot->binding.target == BIAS + FUNCTION;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Elf64_Ehdr header = {.e_phoff = HEADERS, .e_phnum = 2};
    Elf64_Phdr headers[] = {{.p_type = PT_LOAD, .p_flags = PF_W, .p_memsz = SIZE},
                            {.p_type = PT_DYNAMIC, .p_vaddr = DYNAMIC}};
    char names[] = "\0malloc";
    Elf64_Dyn dynamic[] = {{DT_SYMTAB, {SYMBOLS}},
                           {DT_STRTAB, {BIAS + NAMES}},
                           {DT_STRSZ, {sizeof(names)}},
                           {DT_GNU_HASH, {GNU_HASH}},
                           {DT_HASH, {SYSV_HASH}},
                           {DT_JMPREL, {RELOCATION}},
                           {DT_PLTRELSZ, {sizeof(Elf64_Rela)}},
                           {DT_NULL, {0}}};
    Elf64_Sym symbols[] = {
        {0}, {.st_name = 1, .st_info = STT_FUNC, .st_shndx = 1, .st_value = FUNCTION}};
    uint32_t gnu_hash[] = {1, 1, 0, 0, 1, 0x0d39ad3d};
    uint32_t sysv_hash[] = {1, 2, 1, 0, 0};
    Elf64_Rela relocation = {SLOT, ELF64_R_INFO(1, RELOCATION_JUMP_SLOT), 0};
    uint64_t unbound = BIAS + 1;
    struct part parts[] = {PART(BIAS, header),
                           PART(BIAS + HEADERS, headers),
                           PART(BIAS + DYNAMIC, dynamic),
                           PART(BIAS + SYMBOLS, symbols),
                           PART(BIAS + NAMES, names),
                           PART(BIAS + GNU_HASH, gnu_hash),
                           PART(BIAS + SYSV_HASH, sysv_hash),
                           PART(BIAS + RELOCATION, relocation),
                           PART(BIAS + SLOT, unbound)};
    parts_edit(parts, G_N_ELEMENTS(parts), data, size);
    SCOPED(process) process = process_of_parts(parts, G_N_ELEMENTS(parts), BIAS + SIZE);

    g_autoptr(GArray) modules = g_array_new(FALSE, FALSE, sizeof(struct module));
    g_array_append_vals(modules, &(struct module){.bias = BIAS, .header = BIAS}, 1);
    SCOPED(remote_reader) remote = remote_reader_create(process, modules);
    int found = 0;
    if (remote->modules->len)
        imports_find(&remote->reader, &g_array_index(remote->modules, struct linked_module, 0),
                     UINT32_MAX, count, &found);
    require(size > 0 || found == 1);
    return 0;
}
