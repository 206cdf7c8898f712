#include "ruby/buffers.h"

#include <string.h>

#include "base/fault.h"
#include "base/log.h"
#include "freestanding/ruby/heap_pages.h"
#include "ruby/allocators.h"
#include "ruby/backend.h"
#include "ruby/jit_code.h"
#include "ruby/versions.h"

/* heap_page_allocate() in gc.c has this message, even in a stripped build. */
#define PAGE_ALLOCATOR_MESSAGE "same heap page is allocated: %p at %lu"
#define TRANSIENT_INIT_MESSAGE "Init_TransientHeap: malloc failed."
#define MAX_GETTER_SIZE 64

static struct memory_range find_page_allocator(const struct ruby_vm *vm)
{
    g_autoptr(GArray) functions = g_array_new(FALSE, FALSE, sizeof(struct elf_function));
    if (!log_if_error(functions_with_text(vm->image, PAGE_ALLOCATOR_MESSAGE, functions),
                      "buffers: looking for the allocator of pages") ||
        functions->len != 1) {
        log_debug("buffers: %u functions allocate pages, so their headers count as buffers",
                  functions->len);
        return (struct memory_range){0};
    }
    struct elf_function function = g_array_index(functions, struct elf_function, 0);
    return (struct memory_range){vm->module->bias + function.start, function.end - function.start};
}

static bool accesses(const GArray *operands, uint64_t address, uint8_t size)
{
    for (guint i = 0; i < operands->len; i++) {
        const struct code_reference *operand = &g_array_index(operands, struct code_reference, i);
        if (operand->kind == REFERENCE_ADDRESS && operand->target == address &&
            operand->size == size)
            return true;
    }
    return false;
}

#define ACCESSES(operands, heap, member)                                                           \
    accesses(operands, (heap) + offsetof(struct transient_heap, member),                           \
             sizeof(((struct transient_heap *)0)->member))

/* The variable that the function uses as a transient heap's allocator would, or 0. */
static uint64_t transient_heap_of(const GArray *operands)
{
    for (guint i = 0; i < operands->len; i++) {
        uint64_t heap = g_array_index(operands, struct code_reference, i).target;
        if (ACCESSES(operands, heap, using_blocks) && ACCESSES(operands, heap, free_blocks) &&
            ACCESSES(operands, heap, total_objects) && ACCESSES(operands, heap, total_blocks))
            return heap;
    }
    return 0;
}

/* The address that the first call goes to, or 0. */
static uint64_t first_callee(const GArray *operands)
{
    for (guint i = 0; i < operands->len; i++) {
        if (g_array_index(operands, struct code_reference, i).kind == REFERENCE_CALL)
            return g_array_index(operands, struct code_reference, i).target;
    }
    return 0;
}

static bool has_message(const struct ruby_vm *vm, const GArray *operands)
{
    for (guint i = 0; i < operands->len; i++) {
        const struct code_reference *operand = &g_array_index(operands, struct code_reference, i);
        const uint8_t *text = elf_image_bytes(vm->image, operand->target, 2);
        if (operand->kind == REFERENCE_ADDRESS && !operand->size && text &&
            g_ascii_isprint(text[0]) && g_ascii_isprint(text[1]))
            return true;
    }
    return false;
}

/* Without optimisation, each function of the transient heap starts by calling this getter. */
static uint64_t find_transient_getter(const struct ruby_vm *vm, uint64_t *heap)
{
    g_autoptr(GArray) functions = g_array_new(FALSE, FALSE, sizeof(struct elf_function));
    if (!log_if_error(functions_with_text(vm->image, TRANSIENT_INIT_MESSAGE, functions),
                      "buffers: looking for the transient heap") ||
        functions->len != 1)
        return 0;
    g_autoptr(GArray) operands =
        code_list_operands(vm->image, g_array_index(functions, struct elf_function, 0).start);
    uint64_t getter = first_callee(operands);
    g_autoptr(GArray) inner = code_list_operands(vm->image, getter);
    const struct code_reference *first = (const struct code_reference *)(void *)inner->data;
    if (!inner->len || first->kind != REFERENCE_ADDRESS || first->size ||
        first->function.end - first->function.start > MAX_GETTER_SIZE)
        return 0;
    *heap = first->target;
    return getter;
}

/*
 * The allocator has no exported name. It writes TRANSIENT_HEAP_ALLOC_MAGIC, and has no message. If
 * link-time optimisation has copied it into its callers, a hook would miss those, so none is taken.
 */
static bool find_transient_heap(const struct ruby_vm *vm, struct buffer_findings *findings)
{
    uint64_t gotten_heap = 0, getter = find_transient_getter(vm, &gotten_heap);
    static const uint16_t magic = 0xfeab;
    size_t count;
    const struct elf_segment *segments = elf_image_segments(vm->image, &count);
    for (const struct elf_segment *segment = segments; segment < segments + count; segment++) {
        const uint8_t *end = segment->bytes + (segment->executable ? segment->file_size : 0);
        uint64_t examined = 0;
        for (const uint8_t *at = segment->bytes;
             (at = memmem(at, (size_t)(end - at), &magic, sizeof(magic))); at++) {
            struct elf_function function;
            if (!elf_image_function_at(
                    vm->image, segment->address + (uint64_t)(at - segment->bytes), &function) ||
                function.start == examined || function.start == findings->transient_allocator)
                continue;
            /* The operands of calls match by chance, many times over in a large function. */
            examined = function.start;
            g_autoptr(GArray) operands = code_list_operands(vm->image, function.start);
            bool uses_getter =
                getter && first_callee(operands) == getter && !has_message(vm, operands);
            uint64_t heap = uses_getter ? gotten_heap : transient_heap_of(operands);
            if (!heap)
                continue;
            if (findings->transient_allocator || (!uses_getter && first_callee(operands)))
                return false;
            findings->transient_allocator = function.start;
            findings->setup.transient_heap = vm->module->bias + heap;
        }
    }
    return findings->transient_allocator;
}

static const char *find_obstacle(const struct ruby_vm *vm, struct buffer_findings *findings)
{
    if (ruby_backend(vm->series)->id != BACKEND_YARV || !version_is_tested(vm->series))
        return "memprof does not know where this Ruby keeps them";
    if (!ruby_vm_symbol(vm, "rb_during_gc") || !ruby_vm_symbol(vm, "ruby_thread_has_gvl_p"))
        return "rb_during_gc or ruby_thread_has_gvl_p is missing";
    if (version_traits(vm->series).has_transient_heap &&
        (fault_is_set("no-transient-heap") || !find_transient_heap(vm, findings)))
        return "the allocator of the transient heap was not found";
    return NULL;
}

struct buffer_findings ruby_find_buffers(const struct ruby_vm *vm)
{
    /* The release that brought slots of several sizes made pages larger for them. */
    struct buffer_findings findings = {
        .setup.has_sized_slots = version_object_traits(vm->series).page_bytes > HEAP_MIN_PAGE_SIZE};
    findings.obstacle = find_obstacle(vm, &findings);
    if (findings.obstacle) {
        findings.transient_allocator = 0;
        return findings;
    }
    findings.setup.page_allocator = find_page_allocator(vm);
    findings.setup.callers = ruby_code_without_jit(vm);
    return findings;
}
