#include "freestanding/elf/imports.h"

#include "port.h"

/* A client library's calls to itself are part of the call that was made to it. */
#define TRACERS_OF_CLIENT_CALLS (TRACERS_OF_SQL | TRACER_MEMCACHE)

#define DESCRIBE(symbol, tracers, handler) {#symbol, tracers},
static const struct import imports[IMPORT_COUNT] = {FOR_EACH_IMPORT(DESCRIBE)};

/* What the handlers call besides the import itself, which must be from the same library. */
static const struct {
    uint32_t tracers;
    char names[2][LINKED_NAME_SIZE];
} helpers[] = {
    {TRACERS_OF_HEAP, {"malloc_usable_size"}},
    {TRACERS_OF_HEAP | TRACER_BUFFERS, {"malloc_usable_size"}},
    {TRACER_POSTGRES, {"PQpipelineStatus"}},
    {TRACER_SQLITE, {"sqlite3_sql", "sqlite3_stmt_busy"}},
};

const struct import *import_at(enum import_id id)
{
    return &imports[id];
}

const char *import_helper(enum import_id id, int index)
{
    for (size_t i = 0; i < sizeof(helpers) / sizeof(*helpers); i++) {
        if (helpers[i].tracers == imports[id].tracers)
            return helpers[i].names[index];
    }
    return "";
}

struct resolution {
    const struct link_map_reader *reader;
    const char *name;
    uint64_t address;
    bool defined;
};

/*
 * The modules up to libc were there from the start, and every module sees them. Later ones may be
 * hidden from each other, so of two definitions there, either could be the one.
 */
static bool resolve_in(void *context, const struct linked_module *module)
{
    struct resolution *resolution = context;
    uint64_t address;
    if (linked_module_defines(&resolution->reader->memory, module, resolution->name, &address)) {
        resolution->address = resolution->defined ? 0 : address;
        resolution->defined = true;
    }
    return true;
}

static bool resolve_up_to_libc(void *context, const struct linked_module *module)
{
    struct resolution *resolution = context;
    uint64_t address;
    resolve_in(context, module);
    return !resolution->defined &&
           !linked_module_defines(&resolution->reader->memory, module, "dl_iterate_phdr", &address);
}

static struct resolution resolve(const struct link_map_reader *reader, const char *name)
{
    struct resolution resolution = {.reader = reader, .name = name};
    reader->each_module(reader, resolve_up_to_libc, &resolution);
    if (!resolution.defined)
        reader->each_module(reader, resolve_in, &resolution);
    return resolution;
}

uint64_t imports_resolve(const struct link_map_reader *reader, const char *name)
{
    return resolve(reader, name).address;
}

struct completion {
    const struct link_map_reader *reader;
    struct binding *binding;
    bool is_definition;
};

static bool complete_in(void *context, const struct linked_module *module)
{
    struct completion *completion = context;
    struct binding *binding = completion->binding;
    if (!memory_range_has(module->layout.image, binding->target))
        return true;
    const struct import *import = &imports[binding->import];
    uint64_t address;
    completion->is_definition =
        linked_module_defines(&completion->reader->memory, module, import->symbol, &address) &&
        address == binding->target;
    for (int i = 0; i < 2 && *import_helper(binding->import, i); i++)
        linked_module_defines(&completion->reader->memory, module,
                              import_helper(binding->import, i), &binding->helpers[i]);
    return false;
}

bool imports_bind(const struct link_map_reader *reader, const struct linked_module *module,
                  const struct linked_slot *linked, struct import_slot *slot)
{
    const struct import *import = &imports[slot->binding.import];
    bool may_be_lazy = linked->type == RELOCATION_JUMP_SLOT;
    uint64_t own;
    linked_module_defines(&reader->memory, module, import->symbol, &own);
    slot->address = linked->address;
    if (!MEMORY_READ(&reader->memory, slot->address, slot->value))
        return false;
    slot->binding.target = slot->value;
    /* An unbound lazy slot leads to the loader's resolver, which would overwrite the hook. */
    if (may_be_lazy && memory_range_has(module->layout.image, slot->value) && slot->value != own) {
        struct resolution resolution = resolve(reader, import->symbol);
        slot->binding.target = resolution.address;
        if (!resolution.address)
            return resolution.defined;
    }
    struct completion completion = {reader, &slot->binding, false};
    reader->each_module(reader, complete_in, &completion);
    return completion.is_definition;
}

/* A name's bit in a 64-bit Bloom filter, which rules out most names without comparing them. */
static uint64_t bloom_bit(const char *name)
{
    uint32_t hash = 0;
    for (; *name; name++)
        hash = hash * 31 + (uint8_t)*name;
    return 1ULL << (hash * 0x9e3779b9U >> 26);
}

static enum import_id import_named(const char *name, uint32_t tracers)
{
    enum import_id id = 0;
    while (id < IMPORT_COUNT &&
           !(imports[id].tracers & tracers && text_equal(imports[id].symbol, name)))
        id++;
    return id;
}

static bool is_call_within_client(const struct link_map_reader *reader,
                                  const struct linked_module *module, enum import_id id)
{
    uint64_t own;
    return !(imports[id].tracers & ~TRACERS_OF_CLIENT_CALLS) &&
           linked_module_defines(&reader->memory, module, imports[id].symbol, &own);
}

void imports_find(const struct link_map_reader *reader, const struct linked_module *module,
                  uint32_t tracers, import_found_fn *found, void *context)
{
    uint64_t bloom = 0;
    for (enum import_id id = 0; id < IMPORT_COUNT; id++)
        bloom |= imports[id].tracers & tracers ? bloom_bit(imports[id].symbol) : 0;

    struct linked_slot linked;
    for (uint64_t at = 0;
         bloom && linked_module_next_slot(&reader->memory, module, &at, &linked);) {
        char name[LINKED_NAME_SIZE];
        if (!linked_module_symbol_name(&reader->memory, module, linked.symbol, name) ||
            !(bloom_bit(name) & bloom))
            continue;
        struct import_slot slot = {.binding.import = import_named(name, tracers)};
        if (slot.binding.import < IMPORT_COUNT &&
            !is_call_within_client(reader, module, slot.binding.import) &&
            imports_bind(reader, module, &linked, &slot))
            found(context, module, &slot);
    }
}

uint32_t bindings_intern(struct binding *all, const struct binding *binding)
{
    uint32_t index = 0;
    for (; index < BINDING_COUNT && all[index].target; index++) {
        if (all[index].target == binding->target && all[index].import == binding->import &&
            all[index].for_buffers == binding->for_buffers &&
            all[index].helpers[0] == binding->helpers[0] &&
            all[index].helpers[1] == binding->helpers[1])
            return index;
    }
    if (index < BINDING_COUNT)
        all[index] = *binding;
    return index;
}
