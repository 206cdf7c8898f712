#include "inject/native_setup.h"

#include <elf.h>

#include "abi/geometry.h"
#include "base/fault.h"
#include "base/file.h"
#include "freestanding/elf/imports.h"
#include "freestanding/elf/program_headers.h"
#include "inject/remote_reader.h"
#include "ruby/vm_loop.h"

GArray *native_setup_plan(const struct ruby_vm *vm, struct native_setup *setup)
{
    SCOPED(remote_reader) remote = remote_reader_create(vm->process, vm->modules);
    const struct memory_reader *reader = &remote->reader.memory;
    struct elf_function loop;
    if (ruby_find_vm_loop(vm, &loop))
        setup->vm_loop =
            (struct linked_range){vm->module->bias + loop.start, loop.end - loop.start};
    setup->secret = (uint64_t)g_random_int() << 32 | g_random_int();
    setup->program_entry = process_auxv(vm->process, AT_ENTRY);
    if (!fault_is_set("no-find-object"))
        setup->find_object = imports_resolve(&remote->reader, "_dl_find_object");

    uint64_t malloc_address = imports_resolve(&remote->reader, "malloc");
    GArray *modules = g_array_new(FALSE, FALSE, sizeof(struct native_module));
    for (guint i = 0; i < vm->modules->len; i++) {
        const struct module *module = &g_array_index(vm->modules, struct module, i);
        struct native_module record = {0};
        Elf64_Ehdr header;
        if (!memory_read(reader, module->header, &header, sizeof(header)))
            continue;
        struct module_place place = {module->bias, module->header + header.e_phoff, header.e_phnum};
        if (!native_module_fill(reader, place, &record))
            continue;
        record.key = native_module_key_of(reader, place, setup->secret);
        g_strlcpy(record.path, module->path, sizeof(record.path));
        g_array_append_val(modules, record);
        struct linked_range range = {record.start, record.end - record.start};
        if (module != vm->module && linked_range_has(range, malloc_address))
            setup->allocator = range;
    }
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
