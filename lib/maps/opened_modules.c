#include "maps/opened_modules.h"

#include <elf.h>

#include "arch.h"
#include "base/log.h"
#include "freestanding/elf/program_headers.h"
#include "process/memory.h"

static void module_clear(void *pointer)
{
    struct opened_module *module = pointer;
    g_free(module->path);
    elf_image_destroy(module->image);
    debug_file_destroy(module->debug);
}

static void add_module(GArray *modules, struct opened_module opened)
{
    struct memory_reader memory = process_reader(opened.process);
    struct memory_range range =
        module_layout_read(&memory, module_place_read(&memory, opened.start, opened.bias)).image;
    uint64_t end = range.start + range.size;
    opened.end = MAX(opened.end, (end + PAGE_BYTES - 1) / PAGE_BYTES * PAGE_BYTES);
    g_array_append_val(modules, opened);
}

static struct opened_module *open_image(struct opened_module *module)
{
    if (module->unopened)
        log_if_error(module_open_image(module->process, g_steal_pointer(&module->unopened),
                                       &module->image, NULL),
                     "going without symbols");
    return module;
}

GArray *opened_modules_create(struct process *process, const GArray *maps, const GArray *listed)
{
    GArray *modules = g_array_new(FALSE, FALSE, sizeof(struct opened_module));
    g_array_set_clear_func(modules, module_clear);
    for (guint i = 0; i < listed->len; i++) {
        const struct module *module = &g_array_index(listed, struct module, i);
        struct opened_module opened = {.path = g_strdup(module->path),
                                       .is_file = true,
                                       .deleted = module->deleted,
                                       .bias = module->bias,
                                       .start = module->header,
                                       .end = module->header_end,
                                       .process = process,
                                       .unopened = module};
        add_module(modules, opened);
    }
    const struct mapping *vdso = maps_find(maps, process_auxv(process, AT_SYSINFO_EHDR));
    if (vdso) {
        struct opened_module opened = {.path = g_strdup("[vdso]"),
                                       .bias = vdso->start,
                                       .start = vdso->start,
                                       .end = vdso->end,
                                       .process = process};
        log_if_error(elf_image_from_memory(process_reader(process), vdso->start, &opened.image),
                     "going without the vDSO's symbols");
        add_module(modules, opened);
    }
    return modules;
}

struct opened_module *opened_modules_find(const GArray *modules, uint64_t address)
{
    for (guint i = 0; i < modules->len; i++) {
        struct opened_module *module = &g_array_index(modules, struct opened_module, i);
        if (address >= module->start && address < module->end)
            return open_image(module);
    }
    return NULL;
}

const struct opened_module *opened_modules_exporter(const GArray *modules, const char *name)
{
    for (guint i = 0; i < modules->len; i++) {
        const struct opened_module *module =
            open_image(&g_array_index(modules, struct opened_module, i));
        if (elf_image_export(module->image, name))
            return module;
    }
    return NULL;
}

static struct source_files files_of(struct opened_module *module, const struct debug_search *search)
{
    if (module->image && !module->debug && !module->debug_searched &&
        !elf_image_has_dwarf(module->image))
        module->debug = debug_file_find(module->image, search);
    module->debug_searched |= !search->offline;
    return (struct source_files){module->image, module->debug, search};
}

const char *module_symbols_kind(struct process *process, struct opened_module *module,
                                char **build_id)
{
    struct debug_search search = process_debug_search(process, module->path);
    search.offline = true;
    /* A summary asks this of every module, so one that is not needed otherwise is closed again. */
    __attribute__((cleanup(module_clear))) struct opened_module passing = {
        .process = process, .unopened = module->unopened};
    struct source_files files = files_of(module->unopened ? open_image(&passing) : module, &search);
    *build_id = files.image ? g_strdup(elf_image_build_id(files.image)) : NULL;
    if (passing.debug)
        module->debug = g_steal_pointer(&passing.debug);
    return source_files_kind(&files);
}

struct error *module_lookup(struct process *process, struct opened_module *module, GArray *places)
{
    struct debug_search search = process_debug_search(process, module->path);
    struct source_files files = files_of(module, &search);
    return error_wrap(source_lookup(&files, places), "%s", module->path);
}
