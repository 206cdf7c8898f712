/* Edits a module's program headers and notes. What is taken from them must lie in a segment. */
#include <elf.h>
#include <string.h>

#include "../support.h"
#include "freestanding/elf/native_module.h"

struct module_memory {
    struct memory_reader reader;
    struct {
        Elf64_Phdr headers[3];
        uint32_t notes[14];
    } bytes;
};

static bool peek(void *context, uint64_t address, void *buffer, size_t size)
{
    const struct module_memory *memory = context;
    if (address > sizeof(memory->bytes) || size > sizeof(memory->bytes) - address)
        return false;
    memcpy(buffer, (const uint8_t *)&memory->bytes + address, size);
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    enum {
        GNU = 0x554e47,
        NOTES = 3 * sizeof(Elf64_Phdr)
    };
    struct module_memory memory = {
        .reader = {peek, &memory},
        .bytes = {{{.p_type = PT_LOAD, .p_flags = PF_R, .p_filesz = 4096, .p_memsz = 8192},
                   {.p_type = PT_NOTE, .p_vaddr = NOTES, .p_filesz = 56, .p_align = 4},
                   {.p_type = PT_GNU_EH_FRAME, .p_vaddr = 1024}},
                  {4, 4, NT_GNU_ABI_TAG, GNU, 0, 4, 20, NT_GNU_BUILD_ID, GNU, 0xab}}};
    struct part parts[] = {PART(0, memory.bytes)};
    parts_edit(parts, G_N_ELEMENTS(parts), data, size);

    struct native_module module = {0};
    bool filled = native_module_fill(&memory.reader, (struct module_place){0, 0, 3}, 1, &module);
    require(!filled || (module.start < module.end && module.build_id_size <= NATIVE_BUILD_ID_SIZE));
    require(size > 0 || (filled && module.end == 8192 && module.build_id[0] == 0xab));
    return 0;
}
