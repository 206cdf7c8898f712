#include "ruby/vm_loop.h"

#include <inttypes.h>

#include "base/fault.h"
#include "base/log.h"

/* vm_exec_core() implements every VM instruction, so it can be told by its size. */
#define MIN_CORE_SIZE 8192

static bool is_branch(const struct code_reference *reference)
{
    return reference->kind != REFERENCE_ADDRESS;
}

static bool calls_core(const struct elf_image *image, uint64_t function)
{
    g_autoptr(GArray) operands = code_list_operands(image, function);
    for (guint i = 0; i < operands->len; i++) {
        const struct code_reference *call = &g_array_index(operands, struct code_reference, i);
        struct elf_function callee;
        if (call->kind == REFERENCE_CALL && elf_image_function_at(image, call->target, &callee) &&
            callee.end - callee.start >= MIN_CORE_SIZE)
            return true;
    }
    return false;
}

/* rb_iseq_eval() pushes a frame and then calls vm_exec(), which calls vm_exec_core(). */
static uint64_t find_by_calls(const struct ruby_vm *vm)
{
    g_autoptr(GArray) operands = code_list_operands(vm->image, ruby_vm_symbol(vm, "rb_iseq_eval"));
    for (guint i = 0; i < operands->len; i++) {
        const struct code_reference *call = &g_array_index(operands, struct code_reference, i);
        if (is_branch(call) && calls_core(vm->image, call->target))
            return call->target;
    }
    return 0;
}

bool ruby_find_vm_loop(const struct ruby_vm *vm, struct elf_function *loop)
{
    uint64_t address = ruby_vm_symbol(vm, "rb_vm_exec");
    if (!address)
        address = ruby_vm_symbol(vm, "vm_exec");
    if (!address || fault_is_set("no-vm-loop-symbol")) {
        address = find_by_calls(vm);
        log_debug("vm_exec has no symbol; the calls of rb_iseq_eval lead to 0x%" PRIx64, address);
    }
    return address && elf_image_function_at(vm->image, address, loop);
}
