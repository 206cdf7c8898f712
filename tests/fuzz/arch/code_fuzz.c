/* Edits the instructions of a small module, and has every analysis read them. */
#include <fcntl.h>
#include <string.h>

#include "../support.h"
#include "arch.h"

#define BIAS 0x7f0000000000
#define SEED_MODULE "libcode_seed.so" /* ctest runs this in the folder where both are built */

/* Whatever the code refers to can be read, and points back into the module. */
static bool read_anything(void *context, uint64_t address, void *buffer, size_t size)
{
    (void)context;
    uint64_t word = BIAS + address % PAGE_BYTES;
    memset(buffer, 0, size);
    memcpy(buffer, &word, MIN(size, sizeof(word)));
    return true;
}

static struct elf_symbol symbol(const struct elf_image *image, const char *name)
{
    struct elf_symbol found;
    require(elf_image_find_symbol(image, name, &found));
    return found;
}

/* Whatever the function calls or jumps to stands for a slow path. */
static void examine_as_allocator(const struct elf_image *image, struct elf_function function)
{
    g_autoptr(GArray) calls = code_list_operands(image, function.start);
    g_autoptr(GArray) branches = g_array_new(FALSE, FALSE, sizeof(struct slow_branch));
    struct allocating_code code = {function, calls, branches};
    code_find_slow_branches(image, code_first_tested_bit(image, function), &code);
    for (guint i = 0; i < branches->len; i++) {
        const struct slow_branch *branch = &g_array_index(branches, struct slow_branch, i);
        require(patch_slow_branch(branch, BIAS).size <= branch->size);
    }
    code_why_no_allocator(image, &code, true);
    for (guint i = 0; i < calls->len; i++)
        code_returns_result(image, &g_array_index(calls, struct code_reference, i));
}

static void examine(const struct elf_image *image, struct elf_symbol function, bool intact)
{
    struct module_code code = {image, BIAS, {read_anything, NULL}};
    struct elf_function bounds = {function.address, function.address + function.size};
    require(code_first_pointer(&code, bounds.start).loads <= PATH_MAX_LOADS);
    require(code_returned_member(&code, bounds.start).loads <= PATH_MAX_LOADS);
    code_has_return(image, bounds);
    examine_as_allocator(image, bounds);
    g_autoptr(GArray) references = NULL;
    require(succeeded(code_find_references(image, bounds.start, bounds.end, &references)) ||
            !intact);

    struct prologue prologue;
    if (!succeeded(prologue_find(image, bounds.start, &prologue))) {
        require(!intact);
        return;
    }
    require(prologue.address >= bounds.start && prologue.address + prologue.size <= bounds.end);
    g_autoptr(GByteArray) bytes = g_byte_array_new();
    stub_for_prologue(&(struct code_buffer){BIAS - PAGE_BYTES, bytes}, &code, &prologue);
    require(bytes->len < 64);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    SCOPED(elf_image) image = NULL;
    require(succeeded(elf_image_open(open(SEED_MODULE, O_RDONLY | O_CLOEXEC), &image)));
    struct elf_symbol functions[] = {symbol(image, "first"), symbol(image, "thread_local_reader"),
                                     symbol(image, "last")};
    /* The image is a copy on the heap, so it can be edited in place. */
    size_t length = functions[2].address + functions[2].size - functions[0].address;
    struct part text = {0, (void *)elf_image_bytes(image, functions[0].address, length), length};
    parts_edit(&text, 1, data, size);
    for (size_t i = 0; i < G_N_ELEMENTS(functions); i++)
        examine(image, functions[i], size == 0);

    g_autofree uint64_t *stack = g_memdup2(data, size);
    g_autoptr(GArray) frames = g_array_new(FALSE, FALSE, sizeof(struct signal_frame));
    if (stack)
        signal_frames_find(stack, size / sizeof(*stack), frames);
    return 0;
}
