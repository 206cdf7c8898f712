#include "ruby/offsets.h"

#include "base/log.h"
#include "debuginfo/dwarf_layout.h"

#define MAX_OFFSET 4096

bool offsets_from_dwarf(const struct ruby_vm *vm, const struct wanted_offset *wanted, size_t count,
                        char **problem)
{
    g_autofree struct layout_query *queries = g_new(struct layout_query, count);
    for (size_t i = 0; i < count; i++)
        queries[i] =
            (struct layout_query){.structure = wanted[i].structure, .member = wanted[i].member};

    struct debug_search search =
        process_debug_search(vm->process, vm->debug ? vm->debug->path : vm->module->path);
    struct error *error =
        dwarf_layout_query(vm->debug ? vm->debug->image : vm->image, &search, queries, count, 0);
    if (error && problem)
        *problem = g_strdup(error->message);
    log_if_error(error, "offsets: cannot read the DWARF");
    for (size_t i = 0; i < count; i++) {
        if (!queries[i].found || queries[i].value >= MAX_OFFSET) {
            log_debug("offsets: no DWARF gives %s of struct %s",
                      wanted[i].member ? wanted[i].member : "the size", wanted[i].structure);
            return false;
        }
    }
    for (size_t i = 0; i < count; i++)
        *wanted[i].offset = (uint32_t)queries[i].value;
    return true;
}
