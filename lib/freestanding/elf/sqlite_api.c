#include "freestanding/elf/sqlite_api.h"

#include "code_arch.h"

/* The places are from sqlite3ext.h. */
#define LIBVERSION_NUMBER 67
#define OLDEST_VERSION 3007016 /* whose table has all that is needed but sqlite3_prepare_v3() */
#define NEXT_MAJOR_VERSION 4000000
#define OLDEST_LENGTH 185
#define MAX_OMITTED 48 /* a function that is compiled out has a null */
#define MAX_DATA_SIZE (16U << 20)

static const struct {
    char name[20];
    uint32_t index;
    uint32_t since;
} functions[] = {
    {"sqlite3_exec", 55, 0},
    {"sqlite3_prepare", 72, 0},
    {"sqlite3_step", 94, 0},
    {"sqlite3_prepare_v2", 116, 0},
    {"sqlite3_sql", 153, 0},
    {"sqlite3_stmt_busy", 184, 0},
    {"sqlite3_prepare_v3", 217, 3020000},
};

static uint64_t entry(const struct memory_reader *memory, uint64_t table, uint32_t index)
{
    return memory_word(memory, table + index * sizeof(uint64_t));
}

static uint32_t version_from(const struct memory_reader *memory, struct memory_range code,
                             uint64_t function)
{
    uint8_t bytes[ARCH_DECODE_BYTES];
    if (!memory_range_has(code, function) || !memory_range_has(code, function + sizeof(bytes)) ||
        !MEMORY_READ(memory, function, bytes))
        return 0;
    uint32_t version = arch_returned_constant(bytes);
    return version >= OLDEST_VERSION && version < NEXT_MAJOR_VERSION ? version : 0;
}

/* 0 unless the table holds nothing but the module's functions and a few nulls. */
static uint64_t first_function(const struct memory_reader *memory, struct memory_range code,
                               uint64_t table)
{
    uint64_t first = UINT64_MAX;
    uint32_t omitted = 0;
    for (uint32_t i = 0; i < OLDEST_LENGTH; i++) {
        uint64_t function = entry(memory, table, i);
        if (function ? !memory_range_has(code, function) : ++omitted > MAX_OMITTED)
            return 0;
        first = function && function < first ? function : first;
    }
    return first;
}

struct sqlite_api sqlite_api_find(const struct memory_reader *memory,
                                  const struct linked_module *module, struct memory_range code)
{
    /* It is constant but for its relocations, so it lies in the first writable segment. */
    struct module_place place = linked_module_place(module);
    struct memory_range data = module_segment_around(memory, place, module->layout.data.start);
    struct sqlite_api found = {0};
    for (uint64_t at = -data.start % sizeof(uint64_t);
         at + OLDEST_LENGTH * sizeof(uint64_t) <= data.size && at < MAX_DATA_SIZE;
         at += sizeof(uint64_t)) {
        uint64_t table = data.start + at, function;
        if (!MEMORY_READ(memory, table + LIBVERSION_NUMBER * sizeof(function), function))
            break;
        uint32_t version = version_from(memory, code, function);
        uint64_t first = version ? first_function(memory, code, table) : 0;
        /* With two, there is no telling which is SQLite's. */
        if (first && found.table)
            return (struct sqlite_api){0};
        if (first)
            found = (struct sqlite_api){table, first, version};
    }
    return found;
}

uint64_t sqlite_api_function(const struct memory_reader *memory, const struct sqlite_api *api,
                             const char *name)
{
    for (size_t i = 0; api->table && i < sizeof(functions) / sizeof(*functions); i++) {
        if (text_equal(functions[i].name, name) && api->version >= functions[i].since)
            return entry(memory, api->table, functions[i].index);
    }
    return 0;
}
