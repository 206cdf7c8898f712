/* Edits a program's headers, its dynamic section and the loader's list of modules. */
#include <link.h>

#include "../support.h"
#include "process/modules.h"

enum {
    PROGRAM = 0x1000,
    HEADERS = 0x1040,
    DYNAMIC = 0x2000,
    DEBUG = 0x3000,
    LINKS = 0x3100,
    LIBRARY = 0x4000,
    END = 0x8000,
};

static const char maps_text[] = "1000-2000 r--p 0000 fe:00 5 /ruby\n"
                                "2000-3000 rw-p 1000 fe:00 5 /ruby\n"
                                "3000-4000 rw-p 0000 00:00 0 \n"
                                "4000-5000 r--p 0000 fe:00 6 /libruby.so (deleted)\n"
                                "5000-6000 ---p 0000 00:00 0 \n"
                                "6000-7000 rw-p 0000 fe:00 6 /libruby.so (deleted)\n"
                                "7000-8000 r-xp 0000 00:00 0 [vdso]\n";

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    uint64_t auxv[] = {AT_PHDR, HEADERS, AT_PHNUM, 2};
    Elf64_Phdr headers[] = {{.p_type = PT_LOAD},
                            {.p_type = PT_DYNAMIC, .p_vaddr = DYNAMIC - PROGRAM}};
    Elf64_Dyn dynamic[] = {{DT_NEEDED, {1}}, {DT_DEBUG, {DEBUG}}, {DT_NULL, {0}}};
    struct r_debug debug = {.r_map = (void *)LINKS};
    struct link_map links[] = {
        {PROGRAM, NULL, (void *)DYNAMIC, (void *)(LINKS + sizeof(struct link_map)), NULL},
        {0x7000, NULL, (void *)0x7100, (void *)(LINKS + 2 * sizeof(struct link_map)), NULL},
        {LIBRARY, NULL, (void *)0x6100, NULL, NULL}};
    struct part parts[] = {PART(END - sizeof(auxv), auxv), PART(HEADERS, headers),
                           PART(DYNAMIC, dynamic), PART(DEBUG, debug), PART(LINKS, links)};
    parts_edit(parts, G_N_ELEMENTS(parts), data, size);
    SCOPED(process) process = process_of_parts(parts, G_N_ELEMENTS(parts), END);
    g_bytes_unref(process->auxv);
    process->auxv = g_bytes_new(auxv, sizeof(auxv));

    g_autoptr(GArray) maps = maps_parse(maps_text);
    g_autoptr(GArray) modules = NULL;
    error_destroy(modules_list(process, maps, &modules));
    require(size > 0 || (modules && modules->len == 2));
    for (guint i = 0; modules && i < modules->len; i++) {
        const struct module *module = &g_array_index(modules, struct module, i);
        require(maps_find(maps, module->header)->inode == module->inode);
    }
    return 0;
}
