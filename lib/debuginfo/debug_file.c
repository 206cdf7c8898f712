#include "debuginfo/debug_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <zlib.h>

#include "base/file.h"
#include "base/log.h"
#include "debuginfo/debug_companion.h"
#include "debuginfo/debug_link.h"
#include "debuginfo/debuginfod.h"
#include "debuginfo/elf_file.h"

#define DEBUG_ROOT "/usr/lib/debug"
#define DEBUG_PATH_VARIABLE "MEMPROF_DEBUG_PATH"
/* The CRC-32 of a sparse file, which can claim any size, could take hours. */
#define MAX_SUMMED_BYTES ((off_t)1 << 31)

/* What a candidate must be. */
struct wanted {
    const struct debug_search *search;
    struct error *(*open_image)(int fd, struct elf_image **image);
    const char *build_id; /* may be NULL */
    const uint32_t *crc;  /* may be NULL */
};

void debug_file_destroy(struct debug_file *file)
{
    if (!file)
        return;
    elf_image_destroy(file->image);
    g_free(file->path);
    g_free(file);
}

/* The target chooses the path, which may be that of a device. */
static int open_regular_file(const char *path)
{
    return fd_reopen_if_regular(open(path, O_PATH | O_CLOEXEC));
}

static bool has_crc(int fd, uint32_t crc)
{
    struct stat status;
    if (fstat(fd, &status) != 0 || status.st_size > MAX_SUMMED_BYTES)
        return false;
    uint8_t block[65536];
    uLong sum = crc32(0, NULL, 0);
    for (off_t offset = 0; offset < status.st_size; offset += (off_t)sizeof(block)) {
        size_t size = MIN(sizeof(block), (size_t)(status.st_size - offset));
        if (!file_pread(fd, (uint64_t)offset, block, size))
            return false;
        sum = crc32(sum, block, (uInt)size);
    }
    return sum == crc;
}

static bool is_wanted(const struct wanted *wanted, const struct elf_image *image, const char *path)
{
    const char *build_id = elf_image_build_id(image);
    if (wanted->build_id && g_strcmp0(build_id, wanted->build_id) != 0) {
        log_debug("rejected %s: its build id is %s, not %s", path, build_id ? build_id : "missing",
                  wanted->build_id);
        return false;
    }
    if (wanted->crc && !has_crc(elf_image_fd(image), *wanted->crc)) {
        log_debug("rejected %s: its CRC-32 is not the one in .gnu_debuglink", path);
        return false;
    }
    return true;
}

/* Takes the descriptor, which may be -1. */
static struct debug_file *try_file(const struct wanted *wanted, int fd, const char *path,
                                   const char *found_by)
{
    SCOPED(elf_image) image = NULL;
    if (fd < 0 || !log_if_error(wanted->open_image(fd, &image), "rejected %s", path))
        return NULL;
    if (!is_wanted(wanted, image, path)) {
        GPtrArray *refused = wanted->search->refused;
        if (refused && !g_ptr_array_find_with_equal_func(refused, path, g_str_equal, NULL))
            g_ptr_array_add(refused, g_strdup(path));
        return NULL;
    }
    log_debug("using %s for %s, found by %s", path, wanted->search->module_path, found_by);
    struct debug_file *file = g_new(struct debug_file, 1);
    *file = (struct debug_file){g_steal_pointer(&image), g_strdup(path), found_by};
    return file;
}

static struct debug_file *try_path(const struct wanted *wanted, const char *path,
                                   const char *found_by)
{
    if (!g_path_is_absolute(path))
        return NULL;
    const struct debug_search *search = wanted->search;
    int fd = search->open_in_target ? search->open_in_target(search->context, path) : -1;
    struct debug_file *file = try_file(wanted, fd, path, found_by);
    if (file)
        return file;
    int own_fd = open_regular_file(path);
    if (fd < 0 && own_fd < 0)
        log_debug("no readable file at %s", path);
    return try_file(wanted, own_fd, path, found_by);
}

static struct debug_file *find_by_build_id(const struct wanted *wanted)
{
    if (!wanted->build_id)
        return NULL;
    g_autofree char *path = g_strdup_printf(DEBUG_ROOT "/.build-id/%.2s/%s.debug", wanted->build_id,
                                            wanted->build_id + 2);
    return try_path(wanted, path, "build-id");
}

/* Each entry is a file, or a folder with files named after their build ids or their modules. */
static struct debug_file *find_in_debug_path(const struct wanted *wanted)
{
    const char *list = g_getenv(DEBUG_PATH_VARIABLE);
    if (!list || !wanted->build_id)
        return NULL;
    g_auto(GStrv) entries = g_strsplit(list, ":", -1);
    g_autofree char *name = g_path_get_basename(wanted->search->module_path);
    g_autofree char *debug_name = g_strconcat(name, ".debug", NULL);
    g_autofree char *id_name =
        g_strdup_printf(".build-id/%.2s/%s.debug", wanted->build_id, wanted->build_id + 2);
    const char *names[] = {"", id_name, debug_name, name};
    struct debug_file *file = NULL;
    for (char **entry = entries; *entry; entry++) {
        for (size_t i = 0; **entry && i < G_N_ELEMENTS(names) && !file; i++) {
            g_autofree char *path = g_build_filename(*entry, names[i], NULL);
            g_autofree char *last = g_path_get_basename(path);
            /* A file that is named for another module is of no concern to this one. */
            struct debug_search search = *wanted->search;
            if (i == 0 && !g_str_has_prefix(last, name))
                search.refused = NULL;
            struct wanted here = *wanted;
            here.search = &search;
            file = try_file(&here, open_regular_file(path), path, DEBUG_PATH_VARIABLE);
        }
    }
    if (!file)
        log_debug(DEBUG_PATH_VARIABLE " has no file with build id %s", wanted->build_id);
    return file;
}

static struct debug_file *find_by_debuginfod(const struct wanted *wanted)
{
    if (!wanted->build_id || wanted->search->offline)
        return NULL;
    g_autofree char *path = NULL;
    int fd = debuginfod_fetch(wanted->build_id, &path);
    return try_file(wanted, fd, path, "debuginfod");
}

static struct debug_file *find_by_debuglink(struct wanted wanted, const struct elf_image *module)
{
    uint32_t crc;
    const char *name = debug_link_name(module, &crc);
    if (!name)
        return NULL;
    wanted.crc = &crc;

    static const struct {
        const char *root, *subfolder;
    } places[] = {{"", ""}, {"", ".debug"}, {DEBUG_ROOT, ""}};
    g_autofree char *folder = g_path_get_dirname(wanted.search->module_path);
    struct debug_file *file = NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(places) && !file; i++) {
        g_autofree char *path =
            g_build_filename(places[i].root, folder, places[i].subfolder, name, NULL);
        file = try_path(&wanted, path, "debuglink");
    }
    return file;
}

struct debug_file *debug_file_find(const struct elf_image *module,
                                   const struct debug_search *search)
{
    struct wanted wanted = {search, elf_image_open, elf_image_build_id(module), NULL};
    struct debug_file *file = find_in_debug_path(&wanted);
    if (!file)
        file = find_by_build_id(&wanted);
    if (!file)
        file = find_by_debuglink(wanted, module);
    return file ? file : find_by_debuginfod(&wanted);
}

struct debug_file *debug_file_find_by_id(const char *build_id, const struct debug_search *search)
{
    struct wanted wanted = {search, elf_image_open, build_id, NULL};
    struct debug_file *file = find_in_debug_path(&wanted);
    if (!file)
        file = find_by_build_id(&wanted);
    return file ? file : find_by_debuginfod(&wanted);
}

struct debug_file *debug_file_of_module(const char *build_id, const struct debug_search *search)
{
    struct wanted wanted = {search, elf_image_open, build_id, NULL};
    return try_path(&wanted, search->module_path, "path");
}

struct error *debug_companion_find(const struct elf_image *image, const struct debug_search *search,
                                   struct debug_file **companion)
{
    *companion = NULL;
    Elf64_Shdr header;
    if (elf_image_section_header(image, ".debug_sup", &header))
        return error_create("its DWARF is split with .debug_sup, which is not supported");
    if (!elf_image_section_header(image, ".gnu_debugaltlink", &header))
        return NULL;
    g_autofree char *build_id = NULL;
    const char *name = debug_link_companion_path(image, &build_id);
    if (!name)
        return error_create("damaged DWARF: .gnu_debugaltlink names no file");

    g_autofree char *folder = g_path_get_dirname(search->module_path);
    g_autofree char *path = g_build_filename(g_path_is_absolute(name) ? "" : folder, name, NULL);
    struct wanted wanted = {search, elf_image_open_sections, build_id, NULL};
    *companion = try_path(&wanted, path, "debuglink");
    if (!*companion)
        *companion = find_in_debug_path(&wanted);
    if (!*companion)
        *companion = find_by_build_id(&wanted);
    if (!*companion)
        *companion = find_by_debuginfod(&wanted);
    if (!*companion)
        return error_create("part of its DWARF is in %s (build id %s), which was not found", path,
                            build_id);
    return NULL;
}
