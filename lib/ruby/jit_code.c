/*
 * The Rust code is linked as one object, so it lies in one run, and its cold functions in another.
 * Many of its functions have a personality routine in .eh_frame, which C has only here and there.
 */
#include "ruby/jit_code.h"

#include <inttypes.h>
#include <string.h>

#include "base/log.h"

#define JIT_SOURCE_FILE "src/codegen.rs"
/* So many functions with a personality routine within so many bytes are Rust. */
#define RUN_FUNCTIONS 8
#define RUN_BYTES (64U << 10)

static bool has_rust_jit(const struct elf_image *image)
{
    size_t count;
    const struct elf_segment *segments = elf_image_segments(image, &count);
    for (size_t i = 0; i < count; i++) {
        if (memmem(segments[i].bytes, segments[i].file_size, JIT_SOURCE_FILE,
                   strlen(JIT_SOURCE_FILE)))
            return true;
    }
    return false;
}

/* Their addresses, highest first. */
static GArray *functions_with_personality(const struct elf_image *image)
{
    GArray *starts = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    const struct unwind_tables *tables = elf_image_unwind_tables(image);
    size_t count;
    const struct elf_segment *last = elf_image_segments(image, &count);
    last += count - 1;
    struct fde fde;
    for (uint64_t end = last->address + last->memory_size;
         tables && end && eh_frame_read_fde(tables, eh_frame_search(tables, end - 1), &fde) &&
         fde.start < end;
         end = fde.start) {
        if (fde.has_personality)
            g_array_append_val(starts, fde.start);
    }
    return starts;
}

struct export_search {
    uint64_t after;
    uint64_t first;
};

static void note_c_export(void *context, const char *name, struct elf_symbol symbol)
{
    struct export_search *search = context;
    if (symbol.exported && symbol.address > search->after && symbol.address < search->first &&
        g_str_has_prefix(name, "rb_") && !strstr(name, "jit_"))
        search->first = symbol.address;
}

struct memory_range ruby_code_without_jit(const struct ruby_vm *vm)
{
    struct memory_range all = {0, UINT64_MAX};
    uint64_t allocator = ruby_vm_symbol(vm, "ruby_xmalloc");
    if (!allocator || !has_rust_jit(vm->image))
        return all;
    g_autoptr(GArray) starts = functions_with_personality(vm->image);
    uint64_t below = 0, above = 0;
    for (guint i = 0; i + RUN_FUNCTIONS <= starts->len && !below; i++) {
        uint64_t high = g_array_index(starts, uint64_t, i);
        uint64_t low = g_array_index(starts, uint64_t, i + RUN_FUNCTIONS - 1);
        if (high - low <= RUN_BYTES && low > allocator)
            above = low;
        else if (high - low <= RUN_BYTES && high < allocator)
            below = high;
    }
    /* The cold run ends in functions without a personality routine, which grow Rust's vectors. */
    struct export_search search = {.after = below, .first = allocator};
    if (below)
        elf_image_visit_symbols(vm->image, note_c_export, &search);
    uint64_t start = below ? vm->module->bias + search.first : 0;
    uint64_t end = above ? vm->module->bias + above : UINT64_MAX;
    log_debug("buffers: the JIT's code is taken to lie below 0x%" PRIx64 " and from 0x%" PRIx64
              " on",
              start, end);
    return (struct memory_range){start, end - start};
}
