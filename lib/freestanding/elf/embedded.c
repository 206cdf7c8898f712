#include "freestanding/elf/embedded.h"

#include "code_arch.h"
#include "freestanding/bytes.h"
#include "freestanding/elf/sqlite_api.h"
#include "freestanding/unwind/eh_frame.h"
#include "port.h"

#define OPERAND_SIZE sizeof(int32_t)
#define MARKER(text) text, sizeof(text) - 1

/* A stripped library shows by a string that it has, and the code that only calls it has not. */
static const struct library {
    uint32_t tracer;
    uint32_t blind_spot; /* unless 0, it has none of the functions that the tracer knows */
    char marker[36];
    uint32_t length;
} libraries[] = {
    {TRACER_MYSQL, 0, MARKER("Commands out of sync; you can't")},
    {TRACER_MYSQL, BLIND_TRILOGY, MARKER("trilogy_query_send")},
    {TRACER_POSTGRES, 0, MARKER("PGCONNECT_TIMEOUT")},
    {TRACER_SQLITE, 0, MARKER("database disk image is malformed")},
};

struct search {
    const struct extension *extension;
    const struct memory_reader *memory;
    struct unwind_tables constants; /* linkers put the strings and these tables in one segment */
    struct memory_range code;
    const uint8_t *code_bytes;
    struct sqlite_api sqlite;
    uint64_t library_start;
    bool has_hooked;
    bool has_missed;
};

bool embedded_is_possible(const struct memory_reader *memory, const struct linked_module *module)
{
    bool calls_ruby = false, reaches_database = false;
    struct linked_slot slot;
    uint64_t address;
    if (linked_module_defines(memory, module, "rb_define_class", &address))
        return false;
    for (uint64_t at = 0; linked_module_next_slot(memory, module, &at, &slot);) {
        char name[LINKED_NAME_SIZE];
        if (!linked_module_symbol_name(memory, module, slot.symbol, name))
            continue;
        calls_ruby |= name[0] == 'r' && name[1] == 'b' && name[2] == '_';
        reaches_database |= text_equal(name, "connect") || text_equal(name, "ftruncate") ||
                            text_equal(name, "ftruncate64");
    }
    return calls_ruby && reaches_database;
}

static bool has_marker(const struct unwind_tables *constants, const struct library *library)
{
    const char *text = (const char *)constants->bytes;
    for (uint64_t at = 0; at + library->length <= constants->size; at++) {
        if (bytes_equal(text + at, library->marker, library->length))
            return true;
    }
    return false;
}

static uint64_t function_named(const struct search *search, const char *name)
{
    const struct extension *extension = search->extension;
    uint64_t address;
    linked_module_defines(search->memory, extension->module, name, &address);
    if (!address && extension->find_hidden)
        address = extension->find_hidden(extension->context, name);
    if (!address)
        address = sqlite_api_function(search->memory, &search->sqlite, name);
    return memory_range_has(search->code, address) ? address : 0;
}

/* NULL unless an instruction there could be decoded. */
static const uint8_t *code_at(const struct search *search, uint64_t address)
{
    uint64_t offset = address - search->code.start;
    return offset < search->code.size && search->code.size - offset >= ARCH_DECODE_BYTES
               ? search->code_bytes + offset
               : NULL;
}

enum use {
    USE_NONE, /* the bytes only look like a distance */
    USE_BRANCH,
    USE_OTHER, /* the address is taken, or the code around it cannot be decoded */
};

/* For a place in no function, such as the zeros that pad the one before, or in one that is odd. */
static enum use likely_use_of(const struct search *search, uint64_t operand)
{
    const uint8_t *code = code_at(search, operand - 1);
    return code && arch_decode(code).is_far_branch ? USE_OTHER : USE_NONE;
}

/* Decodes its function from the start, since only that tells where instructions begin. */
static __attribute__((noinline)) enum use use_of(const struct search *search, uint64_t operand)
{
    struct fde fde;
    uint64_t entry = eh_frame_search(&search->constants, operand);
    if (!entry || !eh_frame_read_fde(&search->constants, entry, &fde) ||
        operand - fde.start >= fde.size)
        return likely_use_of(search, operand);
    struct arch_instruction instruction = {0};
    uint64_t at = fde.start;
    for (; at < operand; at += instruction.length) {
        const uint8_t *code = code_at(search, at);
        if (code)
            instruction = arch_decode(code);
        if (!code || !instruction.length)
            return likely_use_of(search, operand);
    }
    if (at != operand + OPERAND_SIZE)
        return USE_NONE;
    return instruction.is_far_branch   ? USE_BRANCH
           : instruction.takes_address ? USE_OTHER
                                       : USE_NONE;
}

static void hook_site(struct search *search, uint64_t operand, const struct binding *binding)
{
    enum use use = use_of(search, operand);
    if (use == USE_NONE)
        return;
    struct call_site site = {.code = search->code, .operand = operand, .binding = *binding};
    __builtin_memcpy(&site.distance, search->code_bytes + (operand - search->code.start),
                     OPERAND_SIZE);
    bool hooked = use == USE_BRANCH && binding->target && arch_can_patch(operand, OPERAND_SIZE) &&
                  search->extension->hook(search->extension->context, &site);
    search->has_hooked |= hooked;
    search->has_missed |= !hooked;
}

/* An exported function is called through the PLT, which may lead to another module's. */
static __attribute__((noinline)) struct import_slot slot_for(const struct search *search,
                                                             enum import_id import)
{
    const struct extension *extension = search->extension;
    struct import_slot slot = {.binding.import = import};
    struct linked_slot linked;
    for (uint64_t at = 0;
         linked_module_next_slot(search->memory, extension->module, &at, &linked);) {
        char name[LINKED_NAME_SIZE];
        if (linked.type == RELOCATION_ABSOLUTE ||
            !linked_module_symbol_name(search->memory, extension->module, linked.symbol, name) ||
            !text_equal(name, import_at(import)->symbol))
            continue;
        if (!imports_bind(extension->reader, extension->module, &linked, &slot))
            slot.binding.target = 0;
    }
    return slot;
}

static __attribute__((noinline)) void hook_calls_to(struct search *search, enum import_id import)
{
    struct binding own = {.target = function_named(search, import_at(import)->symbol),
                          .import = import};
    if (!own.target)
        return;
    for (int i = 0; i < 2; i++)
        own.helpers[i] = function_named(search, import_helper(import, i));
    struct import_slot slot = slot_for(search, import);

    for (uint64_t at = search->code.start; at + OPERAND_SIZE <= search->library_start; at++) {
        uint64_t destination = arch_destination(search->code_bytes + (at - search->code.start), at);
        const uint8_t *stub = slot.address ? code_at(search, destination) : NULL;
        if (destination == own.target)
            hook_site(search, at, &own);
        else if (stub && arch_plt_slot(stub, destination) == slot.address)
            hook_site(search, at, &slot.binding);
    }
}

/*
 * A library's calls to itself are part of the call that was made to it. A linker puts an archive's
 * members after the objects that need them, so the extension's own code is all that comes first.
 */
static uint64_t library_start(const struct search *search, uint32_t tracer)
{
    uint64_t start = search->sqlite.first_function;
    for (enum import_id id = 0; id < IMPORT_COUNT; id++) {
        if (import_at(id)->tracers != tracer)
            continue;
        uint64_t function = function_named(search, import_at(id)->symbol);
        start = function && (!start || function < start) ? function : start;
    }
    return start;
}

/* The SQLite tracer counts no step without its helpers. */
static bool lacks_helpers(const struct search *search, uint32_t tracer)
{
    return tracer == TRACER_SQLITE &&
           !(function_named(search, import_helper(IMPORT_sqlite3_step, 0)) &&
             function_named(search, import_helper(IMPORT_sqlite3_step, 1)));
}

static __attribute__((noinline)) uint32_t hook_library(struct search *search, uint32_t tracer)
{
    const struct extension *extension = search->extension;
    search->sqlite = (struct sqlite_api){0};
    if (tracer == TRACER_SQLITE)
        search->sqlite = sqlite_api_find(search->memory, extension->module, search->code);
    search->library_start = library_start(search, tracer);
    if (!search->library_start || lacks_helpers(search, tracer))
        return BLIND_UNNAMED(tracer);

    search->code_bytes = extension->view(extension->context, search->code);
    search->has_hooked = search->has_missed = false;
    for (enum import_id id = 0; search->code_bytes && id < IMPORT_COUNT; id++) {
        if (import_at(id)->tracers == tracer)
            hook_calls_to(search, id);
    }
    return search->has_hooked && !search->has_missed ? 0 : BLIND_UNPATCHED(tracer);
}

uint32_t embedded_hook(const struct extension *extension, uint32_t tracers)
{
    const struct memory_reader *memory = &extension->reader->memory;
    struct module_place place = linked_module_place(extension->module);
    uint64_t header = extension->module->layout.eh_frame_header;
    struct memory_range constants = module_segment_around(memory, place, header);
    struct search search = {.extension = extension,
                            .memory = memory,
                            .constants = {NULL, constants.start, constants.size, header},
                            .code = module_code_segment(memory, place)};
    search.constants.bytes = constants.size ? extension->view(extension->context, constants) : NULL;

    uint32_t blind_spots = 0;
    for (size_t i = 0; search.constants.bytes && i < sizeof(libraries) / sizeof(*libraries); i++) {
        const struct library *library = &libraries[i];
        if (library->tracer & tracers && has_marker(&search.constants, library))
            blind_spots |=
                library->blind_spot ? library->blind_spot : hook_library(&search, library->tracer);
    }
    return blind_spots;
}
