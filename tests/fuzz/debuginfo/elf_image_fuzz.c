/* Reads each input as an ELF file and as a mapped image, and checks what the headers promise. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/cursor.h"
#include "base/file.h"
#include "debuginfo/debug_link.h"
#include "port.h"

#define HEADER_ADDRESS 0x7f0000000000

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require(bool promise)
{
    if (!promise)
        abort();
}

static void examine_address(const struct elf_image *image, uint64_t address)
{
    const char *name = elf_image_function_name(image, address);
    require(!name || strlen(name) > 0);
    struct elf_function function;
    if (elf_image_function_at(image, address, &function)) {
        require(function.start <= address && address < function.end);
        require(elf_image_bytes(image, function.start, function.end - function.start));
    }
}

static void examine_segments(const struct elf_image *image)
{
    size_t count;
    const struct elf_segment *segments = elf_image_segments(image, &count);
    require(count > 0);
    for (size_t i = 0; i < count; i++) {
        require(i == 0 || segments[i - 1].address < segments[i].address);
        require(elf_image_bytes(image, segments[i].address, segments[i].file_size) ==
                segments[i].bytes);
        examine_address(image, segments[i].address + segments[i].file_size / 2);
    }
}

static void examine_symbols(const struct elf_image *image)
{
    struct elf_symbol symbol;
    if (elf_image_find_symbol(image, "exported_function", &symbol))
        examine_address(image, symbol.address);
    if (elf_image_find_symbol(image, "local_function", &symbol))
        examine_address(image, symbol.address + symbol.size - 1);

    size_t count;
    const struct elf_got_slot *slots = elf_image_got_slots(image, &count);
    for (size_t i = 0; i < count; i++) {
        require(elf_image_bytes(image, slots[i].address, sizeof(uint64_t)));
        elf_image_find_symbol(image, slots[i].symbol, &symbol);
    }
}

static bool is_hexadecimal(const char *text)
{
    return strlen(text) > 2 && text[strspn(text, "0123456789abcdef")] == '\0';
}

/* These become parts of paths. */
static void examine_links(const struct elf_image *image)
{
    require(!elf_image_build_id(image) || is_hexadecimal(elf_image_build_id(image)));
    const char *name = debug_link_name(image, &(uint32_t){0});
    require(!name || !strchr(name, '/'));
    g_autofree char *build_id = NULL;
    const char *path = debug_link_companion_path(image, &build_id);
    require(!path || (strlen(path) > 0 && is_hexadecimal(build_id)));
}

static void examine(const struct elf_image *image)
{
    examine_segments(image);
    examine_symbols(image);
    examine_links(image);
}

/* As the loader would map the seeds: the first page, then the file again for the writable data. */
static bool read_input(void *context, uint64_t address, void *buffer, size_t size)
{
    struct cursor input = *(struct cursor *)context;
    uint64_t offset = address - HEADER_ADDRESS;
    cursor_take(&input, offset < PAGE_BYTES ? offset : offset - PAGE_BYTES);
    const uint8_t *bytes = cursor_take(&input, size);
    if (bytes)
        memcpy(buffer, bytes, size);
    return bytes != NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int fd = memfd_create("input", 0);
    require(file_pwrite(fd, 0, data, size));
    SCOPED(elf_image) file = NULL;
    if (succeeded(elf_image_open(fd, &file)))
        examine(file);

    struct cursor input = cursor_over(data, size);
    SCOPED(elf_image) mapped = NULL;
    if (succeeded(elf_image_from_memory((struct memory_reader){read_input, &input}, HEADER_ADDRESS,
                                        &mapped)))
        examine(mapped);
    return 0;
}
