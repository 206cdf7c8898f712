/* The input edits a stream of the walker's records. */
#include "../support.h"
#include "analyses.h"
#include "snapshot/records.h"

#define TAG(name) (RECORD_BIT | RECORD_##name)
#define OBJECT(type, address, class_object, length)                                                \
    TAG(OBJECT), HEAP_##type, address, 0, 40, 0, class_object, 0, length

/* clang-format off */
static const uint32_t valid[] = {
    TAG(TEXT), TEXT_PLAIN, 2, 'v' | 'm' << 8,
    TAG(ROOT), 1, 1,
    OBJECT(CLASS, 0x1000, 1, 0), 2,
    OBJECT(HASH, 0x1028, 1, 2), 3, 4,
    OBJECT(STRING, 0x1050, 1, 3), TAG(DIGEST), 1, 2,
    OBJECT(DATA, 0x1078, 1, 1), 5,
    OBJECT(IMEMO, 0x10a0, 0, 0), 2,
    TAG(NAME), 1, 2,
    TAG(DETAIL), 1, 1, 0, 0, 1, 0, 0,
    TAG(TEXT), TEXT_SYMBOL_KEY, 1, 'k',
    TAG(OWNER), 2, 0,
    TAG(NAME), 2, 3,
    TAG(ENCODING), 1, 0,
    TAG(CONTENTS), 3, 16, 0, 3, 0,
    TAG(DETAIL), 4, 1, 1, 7, 0, 0, 0,
};
/* clang-format on */

static struct heap *heap_of(const uint32_t *words)
{
    SCOPED(process) copy = process_of_parts(NULL, 0, 4096);
    SCOPED(records) records = records_create(copy, 304, false);
    struct heap *heap =
        records_take(records, words, G_N_ELEMENTS(valid)) ? records_finish(records) : NULL;
    if (heap)
        heap_seal(heap);
    /* Its caller puts sites in place of the rows. */
    for (uint32_t i = 1; heap && i < heap->first_root; i++)
        heap_at(heap, i)->site = 0;
    return heap;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    uint32_t words[G_N_ELEMENTS(valid)];
    memcpy(words, valid, sizeof(words));
    parts_edit(&(struct part)PART(0, words), 1, data, size);
    SCOPED(heap) before = heap_of(valid);
    SCOPED(heap) after = heap_of(words);
    require(before);
    if (after)
        analyse(before, after);
    return 0;
}
