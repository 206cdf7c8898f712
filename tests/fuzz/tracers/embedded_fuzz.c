/* Edits a stripped extension that has SQLite linked in, and looks for its call to sqlite3_step().
 */
#include "../support.h"
#include "freestanding/elf/embedded.h"
#include "inject/remote_reader.h"
#include "process/memory.h"

enum {
    HEADERS = 0x40,
    CALLER = 0x1000,
    LIBRARY = 0x1040,
    STEP = 0x1080,
    CODE_SIZE = 0x100,
    CONSTANTS = 0x2000,
    FRAMES = 0x2020,
    MARKER = 0x2080,
    CONSTANTS_SIZE = 0x100,
    TABLE = 0x3000,
    SIZE = 0x4000,
};

struct findings {
    uint8_t memory[SIZE];
    const struct memory_reader *reader;
    int calls_to_step;
};

static const uint8_t *view(void *context, struct memory_range segment)
{
    const struct findings *findings = context;
    bool fits = segment.start <= SIZE && segment.size <= SIZE - segment.start;
    return fits ? findings->memory + segment.start : NULL;
}

static bool hook(void *context, const struct call_site *site)
{
    struct findings *findings = context;
    require(memory_range_has(site->code, site->operand) &&
            memory_range_has(site->code, site->operand + 3) &&
            memory_range_has(site->code, site->binding.target));
    uint64_t place = trampoline_place(findings->reader, site);
    require(!place || place >= site->code.start + site->code.size);
    findings->calls_to_step += site->binding.import == IMPORT_sqlite3_step && place;
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Elf64_Phdr headers[] = {{PT_LOAD, PF_R | PF_X, 0, CALLER, 0, CODE_SIZE, CODE_SIZE, 0},
                            {PT_LOAD, PF_R, 0, CONSTANTS, 0, CONSTANTS_SIZE, CONSTANTS_SIZE, 0},
                            {PT_LOAD, PF_R | PF_W, 0, TABLE, 0, SIZE - TABLE, SIZE - TABLE, 0},
                            {.p_type = PT_GNU_EH_FRAME, .p_vaddr = CONSTANTS}};
    uint8_t caller[] = {0x48, 0x89, 0xdf, 0xe8, STEP - CALLER - 8, 0, 0, 0, 0xc3};
    uint8_t version[] = {0xb8, 0x00, 0x63, 0x2e, 0x00, 0xc3};
    /* .eh_frame_hdr with one entry, a CIE with the augmentation "zR", and the caller's FDE. */
    int32_t index[] = {0x3b031b01, FRAMES - CONSTANTS - 4, 1, CALLER - CONSTANTS,
                       FRAMES + 20 - CONSTANTS};
    int32_t frames[] = {16, 0,  0x00527a01,           0x01107801,     0x1b,
                        16, 24, CALLER - FRAMES - 28, sizeof(caller), 0};
    char marker[] = "database disk image is malformed";
    uint64_t table[185];
    for (size_t i = 0; i < G_N_ELEMENTS(table); i++)
        table[i] = i == 67 ? LIBRARY : i == 94 ? STEP : STEP + 16;
    struct part parts[] = {PART(HEADERS, headers), PART(CALLER, caller), PART(LIBRARY, version),
                           PART(CONSTANTS, index), PART(FRAMES, frames), PART(MARKER, marker),
                           PART(TABLE, table)};
    parts_edit(parts, G_N_ELEMENTS(parts), data, size);
    SCOPED(process) process = process_of_parts(parts, G_N_ELEMENTS(parts), SIZE);

    g_autoptr(GArray) no_modules = g_array_new(FALSE, FALSE, sizeof(struct module));
    SCOPED(remote_reader) remote = remote_reader_create(process, no_modules);
    struct findings findings = {.reader = &remote->reader.memory};
    require(process_peek(process, 0, findings.memory, SIZE));
    struct module_place place = {.headers = HEADERS, .header_count = G_N_ELEMENTS(headers)};
    struct linked_module module = {.layout = module_layout_read(findings.reader, place)};
    uint32_t blind_spots = embedded_hook(
        &(struct extension){&remote->reader, &module, view, NULL, hook, &findings}, UINT32_MAX);
    require(size > 0 || (findings.calls_to_step == 1 && !blind_spots));
    return 0;
}
