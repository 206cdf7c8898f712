/* Edits a heap of Ruby 1.8 that has one object of most types, and all that they point to. */
#include "../support.h"
#include "ruby/ruby18/reader.h"
#include "snapshot/ruby18/heap.h"

enum {
    VARIABLES = 0x100,
    BLOCKS = 0x200,
    TABLES = 0x300,
    BINS = 0x400,
    ENTRIES = 0x500,
    TEXT = 0x700,
    WORDS = 0x800,
    STRUCTS = 0x900,
    SLOTS = 100 * sizeof(struct ruby18_slot),
    MEMORY_SIZE = 0x2000,
    PATH_ID = 2001,
    IVAR_ID = 2002,
};

enum {
    CLASS,
    PROC_CLASS,
    METHOD_CLASS,
    PATH,
    OBJECT,
    ARRAY,
    HASH,
    STRUCT,
    PROC,
    METHOD,
    WRAPPER,
    SCOPE,
    VARMAP,
    NODE,
    FILE_OBJECT,
    SLOT_COUNT
};

#define SLOT(index) (SLOTS + (index) * sizeof(struct ruby18_slot))
#define VARIABLE(index) (VARIABLES + (index) * sizeof(VALUE))
#define TABLE(index) (TABLES + 24 * (index))
#define ENTRY(index) (ENTRIES + 32 * (index))

/* The struct's words say what is marked. */
static bool run_marker(void *context, uint64_t function, uint64_t argument, GArray *marks)
{
    const uint64_t *words = context;
    struct mark mark = {function % (MARK_FRAME + 1), argument, words[0]};
    g_array_append_val(marks, mark);
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    uint64_t variables[] = {
        BLOCKS,        1,        TABLE(0), SLOT(CLASS), SLOT(PROC_CLASS), SLOT(METHOD_CLASS),
        WORDS + 8 * 8, TABLE(2), 0};
    uint64_t blocks[] = {SLOTS, SLOTS, SLOT_COUNT, 0, 0, 0};
    uint64_t tables[][3] = {
        {0, 1 | 2ULL << 32, BINS}, {0, 1 | 1ULL << 32, BINS + 8}, {0, 1 | 1ULL << 32, BINS + 16}};
    uint64_t bins[] = {ENTRY(0), ENTRY(2), ENTRY(3)};
    uint64_t entries[][4] = {{0, PATH_ID, TEXT, ENTRY(1)},
                             {0, IVAR_ID, TEXT + 14, 0},
                             {0, PATH_ID, SLOT(PATH), 0},
                             {0, IVAR_ID, SLOT(ARRAY), 0}};
    char text[] = "__classpath__\0@list\0Widget";
    uint64_t words[] = {SLOT(OBJECT),
                        SLOT(HASH),
                        SLOT(STRUCT),
                        SLOT(PROC),
                        SLOT(METHOD),
                        SLOT(WRAPPER),
                        SLOT(FILE_OBJECT),
                        0,
                        1,
                        IVAR_ID};
    uint64_t structs[24] = {
        [1] = SLOT(NODE), [3] = IVAR_ID, [6] = SLOT(NODE), [13] = SLOT(SCOPE), [18] = SLOT(VARMAP)};
    uint64_t slots[SLOT_COUNT][5] = {[CLASS] = {T18_CLASS, SLOT(CLASS), TABLE(1), TABLE(2)},
                                     [PROC_CLASS] = {T18_CLASS, SLOT(CLASS), 0, 0, SLOT(CLASS)},
                                     [METHOD_CLASS] = {T18_CLASS, SLOT(CLASS), 0, 0, SLOT(CLASS)},
                                     [PATH] = {T18_STRING, SLOT(CLASS), 6, TEXT + 20, 6},
                                     [OBJECT] = {T18_OBJECT, SLOT(CLASS), TABLE(2)},
                                     [ARRAY] = {T18_ARRAY, SLOT(CLASS), 7, 7, WORDS},
                                     [HASH] = {T18_HASH, SLOT(CLASS), TABLE(2)},
                                     [STRUCT] = {T18_STRUCT, SLOT(CLASS), 2, WORDS},
                                     [PROC] = {T18_DATA, SLOT(PROC_CLASS), 1, 0, STRUCTS},
                                     [METHOD] = {T18_DATA, SLOT(METHOD_CLASS), 1, 0, STRUCTS},
                                     [WRAPPER] = {T18_DATA, SLOT(CLASS), MARK_TABLE, 0, TABLE(2)},
                                     [SCOPE] = {T18_SCOPE, 0, WORDS + 8 * 8, WORDS + 8, 1},
                                     [VARMAP] = {T18_VARMAP, 0, IVAR_ID, SLOT(OBJECT)},
                                     [NODE] = {T18_NODE, TEXT},
                                     [FILE_OBJECT] = {T18_FILE, SLOT(CLASS), STRUCTS}};
    struct part parts[] = {PART(VARIABLES, variables), PART(BLOCKS, blocks),   PART(TABLES, tables),
                           PART(BINS, bins),           PART(ENTRIES, entries), PART(TEXT, text),
                           PART(WORDS, words),         PART(STRUCTS, structs), PART(SLOTS, slots)};
    parts_edit(parts, G_N_ELEMENTS(parts), data, size);
    SCOPED(process) process = process_of_parts(parts, G_N_ELEMENTS(parts), MEMORY_SIZE);

    struct ruby18_anatomy anatomy = ruby18_usual_anatomy;
    anatomy.vm = (struct ruby18_description){.blocks = VARIABLE(0),
                                             .block_count = VARIABLE(1),
                                             .names_by_id = VARIABLE(2),
                                             .object_class = VARIABLE(3)};
    anatomy.block_classes[0] = anatomy.block_classes[1] = VARIABLE(4);
    anatomy.method_classes[0] = anatomy.method_classes[1] = VARIABLE(5);
    anatomy.thread_class = VARIABLE(4);
    anatomy.stack_base = VARIABLE(6);
    anatomy.classes_by_name = anatomy.globals = anatomy.outside_ivars = VARIABLE(7);
    anatomy.registered = VARIABLE(8);
    struct ruby18_heap_request request = {.anatomy = &anatomy,
                                          .process = process,
                                          .memory_size = MEMORY_SIZE,
                                          .registers = &(struct registers){0},
                                          .strings = true,
                                          .run_marker = run_marker,
                                          .context = words};
    SCOPED(heap) heap = ruby18_heap_read(&request).heap;
    require(size > 0 || (heap && heap->objects.count == SLOT_COUNT + 1));

    SCOPED(ruby18_reader) reader = ruby18_reader_create(process, &anatomy.vm);
    g_autofree char *name = ruby18_class_name(reader, SLOT(OBJECT));
    require(size > 0 || g_str_equal(name, "Widget"));
    return 0;
}
