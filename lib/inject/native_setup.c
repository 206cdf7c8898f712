#include "inject/native_setup.h"

#include <elf.h>

#include "abi/geometry.h"
#include "base/fault.h"
#include "base/file.h"
#include "base/log.h"
#include "freestanding/elf/imports.h"
#include "freestanding/elf/native_module.h"
#include "inject/remote_reader.h"
#include "ruby/vm_loop.h"

GArray *native_setup_plan(const struct ruby_vm *vm, struct native_setup *setup)
{
    SCOPED(remote_reader) remote = remote_reader_create(vm->process, vm->modules);
    const struct memory_reader *reader = &remote->reader.memory;
    struct elf_function loop;
    if (ruby_find_vm_loop(vm, &loop))
        setup->vm_loop =
            (struct memory_range){vm->module->bias + loop.start, loop.end - loop.start};
    setup->secret = (uint64_t)g_random_int() << 32 | g_random_int();
    setup->program_entry = process_auxv(vm->process, AT_ENTRY);
    if (!fault_is_set("no-find-object"))
        setup->find_object = imports_resolve(&remote->reader, "_dl_find_object");

    uint64_t malloc_address = imports_resolve(&remote->reader, "malloc");
    GArray *modules = g_array_new(FALSE, FALSE, sizeof(struct native_module));
    for (guint i = 0; i < vm->modules->len; i++) {
        const struct module *module = &g_array_index(vm->modules, struct module, i);
        struct native_module record = {0};
        struct module_place place = module_place_read(reader, module->header, module->bias);
        if (!native_module_fill(reader, place, setup->secret, &record)) {
            log_debug("--native leaves out %s: its program headers are unusable", module->path);
            continue;
        }
        g_strlcpy(record.path, module->path, sizeof(record.path));
        g_array_append_val(modules, record);
        struct memory_range range = {record.start, record.end - record.start};
        if (module != vm->module && memory_range_has(range, malloc_address))
            setup->allocator = range;
    }
    log_debug("--native: %u modules, %s vm_exec(), %s _dl_find_object()", modules->len,
              setup->vm_loop.size ? "with" : "without", setup->find_object ? "with" : "without");
    return modules;
}

struct error *native_tables_start(int shared_fd, uint64_t max_memory, const struct ruby_vm *vm,
                                  const struct native_setup *setup, const GArray *modules)
{
    struct native_geometry geometry = tables_plan(max_memory, 0).geometry.native;
    struct native_header header = {
        .modules_used = (uint32_t)MIN(modules->len, geometry.modules.capacity - 1),
        .interval = setup->interval ? setup->interval : NATIVE_FIRST_INTERVAL,
        .interpreter = vm->module->header};
    if (!file_pwrite(shared_fd, geometry.header, &header, sizeof(header)) ||
        !file_pwrite(shared_fd, geometry.modules.start + sizeof(struct native_module),
                     modules->data, header.modules_used * sizeof(struct native_module)))
        return error_from_errno("cannot write to the shared memory");
    return NULL;
}
