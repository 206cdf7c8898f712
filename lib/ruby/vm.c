#include "ruby/vm.h"

#include <string.h>

#include "base/log.h"
#include "process/memory.h"

uint64_t image_find_text(const struct elf_image *image, const char *text)
{
    size_t count;
    const struct elf_segment *segments = elf_image_segments(image, &count);
    for (const struct elf_segment *segment = segments; segment < segments + count; segment++) {
        const uint8_t *found =
            segment->file_size ? memmem(segment->bytes, segment->file_size, text, strlen(text) + 1)
                               : NULL;
        if (found)
            return segment->address + (uint64_t)(found - segment->bytes);
    }
    return 0;
}

uint64_t ruby_vm_symbol(const struct ruby_vm *vm, const char *name)
{
    struct elf_symbol symbol;
    if (elf_image_find_symbol(vm->image, name, &symbol) ||
        (vm->debug && elf_image_find_symbol(vm->debug->image, name, &symbol)))
        return symbol.address;
    return 0;
}

struct error *ruby_vm_lacks(const struct ruby_vm *vm, const char *name)
{
    return error_create("Ruby %s in process %d does not export %s, which memprof needs",
                        vm->version, vm->process->pid, name);
}

uint64_t ruby_vm_function(const struct ruby_vm *vm, const char *name)
{
    uint64_t address = ruby_vm_symbol(vm, name);
    return address ? vm->module->bias + address : 0;
}

static bool read_got_slot(const struct ruby_vm *vm, const char *name, uint64_t *value)
{
    size_t count;
    const struct elf_got_slot *slots = elf_image_got_slots(vm->image, &count);
    for (size_t i = 0; i < count; i++) {
        if (g_str_equal(slots[i].symbol, name))
            return process_read_unpatched(vm->process, vm->module->bias + slots[i].address, value,
                                          sizeof(*value));
    }
    return false;
}

uint64_t ruby_vm_variable(const struct ruby_vm *vm, const char *name)
{
    uint64_t address;
    return read_got_slot(vm, name, &address) ? address : ruby_vm_function(vm, name);
}

uint64_t ruby_vm_end(const struct ruby_vm *vm)
{
    size_t count;
    const struct elf_segment *segments = elf_image_segments(vm->image, &count);
    return vm->module->bias + segments[count - 1].address + segments[count - 1].memory_size;
}

uint64_t ruby_vm_import(const struct ruby_vm *vm, const char *name)
{
    uint64_t bound;
    if (!read_got_slot(vm, name, &bound))
        return 0;
    if (bound < vm->module->header || bound >= ruby_vm_end(vm))
        return bound;
    /* The slot is not bound yet, and lazy binding would overwrite a hook, so resolve it here. */
    for (guint i = 0; i < vm->modules->len; i++) {
        const struct module *module = &g_array_index(vm->modules, struct module, i);
        SCOPED(elf_image) image = NULL;
        log_if_error(module_open_image(vm->process, module, &image, NULL),
                     "not looking for %s in %s", name, module->path);
        uint64_t address = elf_image_export(image, name);
        if (address)
            return module->bias + address;
    }
    return 0;
}

const char *ruby_vm_function_name(const struct ruby_vm *vm, uint64_t address)
{
    const char *name = elf_image_function_name(vm->image, address);
    return name || !vm->debug ? name : elf_image_function_name(vm->debug->image, address);
}

bool ruby_vm_calls(const struct ruby_vm *vm, uint64_t caller, uint64_t callee)
{
    g_autoptr(GArray) operands = code_list_operands(vm->image, caller);
    for (guint i = 0; i < operands->len; i++) {
        if (g_array_index(operands, struct code_reference, i).target == callee)
            return true;
    }
    return false;
}

struct module_code ruby_vm_code(const struct ruby_vm *vm)
{
    return (struct module_code){vm->image, vm->module->bias, process_reader(vm->process)};
}

void ruby_vm_find_debug_file(struct ruby_vm *vm)
{
    struct debug_search search = process_debug_search(vm->process, vm->module->path);
    if (!vm->debug)
        vm->debug = debug_file_find(vm->image, &search);
}
