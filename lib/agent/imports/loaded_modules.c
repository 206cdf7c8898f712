#include "agent/imports/loaded_modules.h"

bool read_module(const struct listed_module *loaded, struct linked_module *module)
{
    struct memory_reader memory = own_memory_reader();
    return linked_module_read(&memory, module_layout_read(&memory, place_of(loaded)), module);
}

struct visit {
    linked_module_fn *function;
    void *context;
};

static int visit_module(const struct listed_module *loaded, size_t size, void *context)
{
    (void)size;
    const struct visit *visit = context;
    struct linked_module module;
    return read_module(loaded, &module) && !visit->function(visit->context, &module);
}

static void each_module(const struct link_map_reader *reader, linked_module_fn *function,
                        void *context)
{
    (void)reader;
    each_loaded(visit_module, &(struct visit){function, context});
}

void own_link_map_reader(struct link_map_reader *reader)
{
    /* An initialiser could be compiled to data, which would need relocating. */
    reader->memory = own_memory_reader();
    reader->each_module = each_module;
}
