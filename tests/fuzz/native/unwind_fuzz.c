/* Edits unwind tables, and a stack to follow them through. */
#include <string.h>

#include "../support.h"
#include "freestanding/unwind/step.h"

#define FUNCTION 0x100

struct memory {
    struct unwind_memory functions;
    uint64_t words[32];
};

static bool read_word(void *context, uint64_t address, void *word, size_t size)
{
    const struct memory *all = context;
    if (address > sizeof(all->words) - size)
        return false;
    memcpy(word, (const uint8_t *)all->words + address, size);
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    /* clang-format off */
    uint8_t bytes[] = {
        1, 0x1b, 0x03, 0x3b, 16, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 0, 44, 0, 0, 0,           /* index */
        20, 0, 0, 0, 0, 0, 0, 0, 1, 'z', 'R', 0, 1, 0x78, 16, 1, 0x1b, 0x0c, 7, 8, 0x90, 1, 0, 0,
        36, 0, 0, 0, 28, 0, 0, 0, FUNCTION - 52, 0, 0, 0, 64, 0, 0, 0, 0,         /* description */
        0x41, 0x0e, 16, 0x86, 2, 0x0a, 0x43, 0x0d, 6, 0x02, 9, 0x0b, 0x44, 0x0f, 3, 0x76, 0x78, 6,
        0x10, 6, 2, 0x76, 0};
    /* clang-format on */
    struct memory memory = {{{read_word, &memory}, {read_word, &memory}, 8, 200, 0}, {64, 0x500}};
    struct part parts[] = {PART(0, bytes), PART(0, memory.words)};
    parts_edit(parts, G_N_ELEMENTS(parts), data, size);

    struct unwind_tables tables = {bytes, 0, sizeof(bytes), 0};
    for (uint64_t address = FUNCTION + 1; address < FUNCTION + 32; address += 5) {
        struct unwind_rule rule;
        struct unwind_frame frame = {.pc = address, .fp = 16, .fp_known = true};
        bool found = unwind_rule_find(&tables, address, &rule);
        require(size > 0 || (found && rule.function == FUNCTION));
        if (found && unwind_by_rule(&memory.functions, &rule, &frame) == UNWIND_STEPPED)
            require(frame.sp > 0);
        require(size > 0 || address != FUNCTION + 1 ||
                (frame.pc == 0x500 && frame.sp == 16 && frame.fp == 64));
    }
    unwind_stub(&memory.functions, &(struct unwind_frame){.pc = 16});
    unwind_jit_code(&memory.functions, &(struct unwind_frame){.fp = 16, .fp_known = true});
    return 0;
}
