#include "maps/images.h"

#include <elf.h>

#include "arch.h"
#include "base/log.h"
#include "process/memory.h"

static void image_clear(void *pointer)
{
    struct loaded_image *image = pointer;
    g_free(image->path);
    elf_image_destroy(image->image);
    debug_file_destroy(image->debug);
}

static void add_image(GArray *images, struct loaded_image loaded)
{
    if (loaded.image) {
        size_t count;
        const struct elf_segment *segments = elf_image_segments(loaded.image, &count);
        uint64_t end = loaded.bias + segments[count - 1].address + segments[count - 1].memory_size;
        loaded.end = MAX(loaded.end, (end + PAGE_BYTES - 1) / PAGE_BYTES * PAGE_BYTES);
    }
    g_array_append_val(images, loaded);
}

GArray *images_open(struct process *process, const GArray *maps, const GArray *modules)
{
    GArray *images = g_array_new(FALSE, FALSE, sizeof(struct loaded_image));
    g_array_set_clear_func(images, image_clear);
    for (guint i = 0; i < modules->len; i++) {
        const struct module *module = &g_array_index(modules, struct module, i);
        struct loaded_image loaded = {.path = g_strdup(module->path),
                                      .is_file = true,
                                      .deleted = module->deleted,
                                      .bias = module->bias,
                                      .start = module->header,
                                      .end = module->header_end};
        log_if_error(module_open_image(process, module, &loaded.image, NULL),
                     "going without symbols");
        add_image(images, loaded);
    }
    const struct mapping *vdso = maps_find(maps, process_auxv(process, AT_SYSINFO_EHDR));
    if (vdso) {
        struct loaded_image loaded = {.path = g_strdup("[vdso]"),
                                      .bias = vdso->start,
                                      .start = vdso->start,
                                      .end = vdso->end};
        log_if_error(elf_image_from_memory(process_reader(process), vdso->start, &loaded.image),
                     "going without the vDSO's symbols");
        add_image(images, loaded);
    }
    return images;
}

struct loaded_image *images_find(const GArray *images, uint64_t address)
{
    for (guint i = 0; i < images->len; i++) {
        struct loaded_image *image = &g_array_index(images, struct loaded_image, i);
        if (address >= image->start && address < image->end)
            return image;
    }
    return NULL;
}

const struct loaded_image *images_exporter(const GArray *images, const char *name)
{
    for (guint i = 0; i < images->len; i++) {
        const struct loaded_image *image = &g_array_index(images, struct loaded_image, i);
        struct elf_symbol symbol;
        if (image->image && elf_image_find_symbol(image->image, name, &symbol) && symbol.exported)
            return image;
    }
    return NULL;
}

static struct source_files files_of(struct loaded_image *image, const struct debug_search *search)
{
    if (image->image && !image->debug && !image->debug_searched &&
        !elf_image_has_dwarf(image->image))
        image->debug = debug_file_find(image->image, search);
    image->debug_searched |= !search->offline;
    return (struct source_files){image->image, image->debug, search};
}

const char *image_symbols_kind(struct process *process, struct loaded_image *image)
{
    struct debug_search search = process_debug_search(process, image->path);
    search.offline = true;
    struct source_files files = files_of(image, &search);
    return source_files_kind(&files);
}

struct error *image_lookup(struct process *process, struct loaded_image *image, GArray *places)
{
    struct debug_search search = process_debug_search(process, image->path);
    struct source_files files = files_of(image, &search);
    return error_wrap(source_lookup(&files, places), "%s", image->path);
}
