#include "process/modules.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <link.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/file.h"
#include "base/log.h"
#include "freestanding/elf/dynamic_section.h"
#include "process/memory.h"

#define MAX_MODULES 4096
#define DELETED_SUFFIX " (deleted)"

static void module_clear(void *module)
{
    g_free(((struct module *)module)->path);
}

/* Adds the module that has `inside` mapped, unless that is no file: the vDSO is on the list too. */
static void add_module(GArray *modules, const GArray *maps, uint64_t inside, uint64_t bias)
{
    const struct mapping *found = maps_find(maps, inside);
    if (!found || !found->inode)
        return;
    const struct mapping *first = &g_array_index(maps, struct mapping, 0);
    const struct mapping *header = NULL;
    /* A small module's data can be mapped from offset 0 as well, so look for the lowest. */
    for (const struct mapping *at = found; at->inode == found->inode || !at->inode; at--) {
        if (at->inode && at->offset == 0 && at->start >= bias)
            header = at;
        if (at == first || at->start <= bias)
            break;
    }
    if (!header)
        return;

    struct module module = {.path = g_strdup(header->path),
                            .deleted = g_str_has_suffix(header->path, DELETED_SUFFIX),
                            .is_program = modules->len == 0,
                            .bias = bias,
                            .header = header->start,
                            .header_end = header->end,
                            .inode = header->inode};
    if (module.deleted)
        module.path[strlen(module.path) - strlen(DELETED_SUFFIX)] = '\0';
    g_array_append_val(modules, module);
}

/*
 * The struct r_debug of a loader that was itself started, as in `ld.so ruby`, or else 0. glibc
 * exports the struct, and musl a pointer to it.
 */
static uint64_t started_loader_debug(const struct process *process, uint64_t bias)
{
    if (process_auxv(process, AT_BASE) || !bias)
        return 0;
    SCOPED(elf_image) image = NULL;
    int fd = openat(process->proc_fd, "exe", O_RDONLY | O_CLOEXEC);
    if (fd < 0 || !log_if_error(elf_image_open(fd, &image), "a program without a loader"))
        return 0;
    uint64_t debug = elf_image_export(image, "_r_debug");
    uint64_t pointer = elf_image_export(image, "_dl_debug_addr");
    return debug ? bias + debug : pointer ? process_word(process, bias + pointer) : 0;
}

static uint64_t first_link(const struct process *process, struct module_layout program,
                           bool *is_loader)
{
    struct memory_reader memory = process_reader(process);
    struct linked_module linked;
    linked_module_read(&memory, program, &linked);
    uint64_t loader_debug = linked.debug ? 0 : started_loader_debug(process, program.bias);
    uint64_t debug = loader_debug ? loader_debug : linked.debug;
    *is_loader = loader_debug != 0;
    return debug ? memory_word(&memory, debug + offsetof(struct r_debug, r_map)) : 0;
}

static struct error *locate_program(const struct process *process, const GArray *maps,
                                    struct module_layout *program)
{
    uint64_t table = process_auxv(process, AT_PHDR);
    uint64_t count = MIN(process_auxv(process, AT_PHNUM), MAX_PROGRAM_HEADERS);
    const struct mapping *start = maps_find(maps, table);
    Elf64_Phdr headers[MAX_PROGRAM_HEADERS];
    TRY(process_read(process, table, headers, count * sizeof(*headers)));

    struct module_place place = {.headers = (uint64_t)headers, .header_count = (uint32_t)count};
    for (uint64_t i = count; start && i-- > 0;) {
        if (headers[i].p_type == PT_LOAD && headers[i].p_offset == 0)
            place.bias = start->start - headers[i].p_vaddr;
    }
    struct memory_reader copy = own_memory_reader();
    *program = module_layout_read(&copy, place);
    return NULL;
}

bool modules_are_listed(const struct process *process)
{
    g_autoptr(GArray) maps = NULL;
    struct module_layout program;
    bool is_loader;
    return succeeded(maps_read(process, &maps)) &&
           succeeded(locate_program(process, maps, &program)) &&
           first_link(process, program, &is_loader);
}

struct error *modules_list(const struct process *process, const GArray *maps, GArray **result)
{
    struct module_layout program;
    TRY(locate_program(process, maps, &program));
    GArray *modules = g_array_new(FALSE, FALSE, sizeof(struct module));
    g_array_set_clear_func(modules, module_clear);
    bool is_loader;
    uint64_t first = first_link(process, program, &is_loader);
    /* A loader that was started lists the program that it loaded first, and itself later. */
    if (!is_loader)
        add_module(modules, maps, process_auxv(process, AT_PHDR), program.bias);

    g_autoptr(GHashTable) visited = g_hash_table_new(NULL, NULL);
    struct link_map link;
    for (uint64_t at = first;
         g_hash_table_size(visited) < MAX_MODULES && g_hash_table_add(visited, (void *)at) &&
         process_peek(process, at, &link, sizeof(link));
         at = (uint64_t)link.l_next) {
        if (is_loader || (uint64_t)link.l_ld != program.dynamic)
            add_module(modules, maps, (uint64_t)link.l_ld, link.l_addr);
    }
    *result = modules;
    return NULL;
}

static int find_in_root(int root, const char *path)
{
    struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT};
    return (int)syscall(SYS_openat2, root, path, &how, sizeof(how));
}

int process_open_as_owner(const struct process *process, const char *path)
{
    SCOPED_FD root = openat(process->proc_fd, "root", O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct stat owner;
    if (root < 0 || fstat(process->proc_fd, &owner) != 0)
        return -1;
    /* These apply to this thread alone, and do nothing for an ordinary user. */
    int group = setfsgid(owner.st_gid);
    int user = setfsuid(owner.st_uid);
    int fd = fd_reopen_if_regular(find_in_root(root, path));
    setfsuid((uid_t)user);
    setfsgid((gid_t)group);
    return fd;
}

int process_open_path(void *context, const char *path)
{
    const struct process *process = context;
    SCOPED_FD root = openat(process->proc_fd, "root", O_PATH | O_DIRECTORY | O_CLOEXEC);
    int fd = find_in_root(root, path);
    /* Kernels before 5.6 lack openat2(). The file is only read, and used only if it matches. */
    if (fd < 0 && (errno == ENOSYS || errno == EPERM))
        fd = openat(root, path + strspn(path, "/"), O_PATH | O_CLOEXEC);
    return fd_reopen_if_regular(fd);
}

static int keep_if_mapped(const struct process *process, const struct module *module, int file)
{
    SCOPED_FD fd = file;
    struct stat status;
    uint8_t on_disk[1024];
    uint8_t mapped[sizeof(on_disk)];
    bool same = fd >= 0 && fstat(fd, &status) == 0 && status.st_ino == module->inode &&
                file_pread(fd, 0, on_disk, sizeof(on_disk)) &&
                process_peek(process, module->header, mapped, sizeof(mapped)) &&
                memcmp(on_disk, mapped, sizeof(mapped)) == 0;
    return same ? fd_steal(&fd) : -1;
}

int module_open_file(const struct process *process, const struct module *module)
{
    g_autofree char *link =
        process_auxv(process, AT_PHDR) - module->header < module->header_end - module->header
            ? g_strdup("exe")
            : g_strdup_printf("map_files/%" PRIx64 "-%" PRIx64, module->header, module->header_end);
    int fd = fd_reopen_if_regular(openat(process->proc_fd, link, O_PATH | O_CLOEXEC));
    if (fd >= 0 || module->deleted)
        return fd;
    fd = keep_if_mapped(process, module, process_open_path((void *)process, module->path));
    /* Under chroot, maps gives the path as we see it. */
    if (fd < 0)
        fd = keep_if_mapped(process, module,
                            fd_reopen_if_regular(open(module->path, O_PATH | O_CLOEXEC)));
    return fd;
}

struct error *module_open_image(struct process *process, const struct module *module,
                                struct elf_image **image, bool *from_memory)
{
    int fd = module_open_file(process, module);
    if (fd < 0)
        log_debug("%s is deleted, replaced or out of reach; reading it from memory", module->path);
    if (from_memory)
        *from_memory = fd < 0;
    struct error *error =
        fd >= 0 ? elf_image_open(fd, image)
                : elf_image_from_memory(process_reader(process), module->header, image);
    return error_wrap(error, "%s", module->path);
}

struct debug_search process_debug_search(struct process *process, const char *module_path)
{
    return (struct debug_search){
        .open_in_target = process_open_path, .context = process, .module_path = module_path};
}
