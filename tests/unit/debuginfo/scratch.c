#include "scratch.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/file.h"

#define TEST_SECONDS 60

static char *parent_folder;

void run(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *command = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    int status = system(command); /* NOLINT(cert-env33-c): the tests write the commands */
    ck_assert_msg(status == 0, "this failed: %s", command);
}

static void create_parent_folder(void)
{
    parent_folder = g_dir_make_tmp("memprof-test-XXXXXX", NULL);
    ck_assert_ptr_nonnull(parent_folder);
    setenv("SCRATCH", parent_folder, true);
    setenv("SAMPLES", SAMPLES, true);
    /* Distributions set this in every shell, and tests are not to call their servers. */
    unsetenv("DEBUGINFOD_URLS");
}

static void remove_parent_folder(void)
{
    run("rm -r \"$SCRATCH\"");
    g_free(parent_folder);
}

static void enter_new_folder(void)
{
    g_autofree char *folder = g_build_filename(parent_folder, "XXXXXX", NULL);
    ck_assert_ptr_nonnull(g_mkdtemp(folder));
    ck_assert_int_eq(chdir(folder), 0);
}

TCase *scratch_case(Suite *suite)
{
    TCase *tests = tcase_create("in a scratch folder");
    tcase_add_unchecked_fixture(tests, create_parent_folder, remove_parent_folder);
    tcase_add_checked_fixture(tests, enter_new_folder, NULL);
    tcase_set_timeout(tests, TEST_SECONDS);
    suite_add_tcase(suite, tests);
    return tests;
}

void install_by_build_id(const char *path, const char *build_id)
{
    run("install -D %s root/usr/lib/debug/.build-id/%.2s/%s.debug && rm %s", path, build_id,
        build_id + 2, path);
}

void install_in_debuginfod(const char *path, const char *build_id)
{
    run("install -D %s server/buildid/%s/debuginfo && rm %s", path, build_id, path);
    g_autofree char *server = g_canonicalize_filename("server", NULL);
    g_autofree char *url = g_filename_to_uri(server, NULL, NULL);
    g_autofree char *cache = g_canonicalize_filename("cache", NULL);
    setenv("DEBUGINFOD_URLS", url, true);
    setenv("DEBUGINFOD_CACHE_PATH", cache, true);
}

void overwrite(const char *path, uint64_t offset, const void *bytes, size_t size)
{
    SCOPED_FD fd = open(path, O_WRONLY);
    ck_assert(file_pwrite(fd, offset, bytes, size));
}

struct error *try_open(const char *path, struct elf_image **image)
{
    int fd = open(path, O_RDONLY | O_NONBLOCK);
    ck_assert_msg(fd >= 0, "cannot open %s", path);
    return elf_image_open(fd, image);
}

struct elf_image *must_open(const char *path)
{
    struct elf_image *image = NULL;
    ASSERT_OK(try_open(path, &image));
    return image;
}

static int open_below_root(G_GNUC_UNUSED void *context, const char *path)
{
    ck_assert(g_path_is_absolute(path));
    g_autofree char *below_root = g_strconcat("root", path, NULL);
    return open(below_root, O_RDONLY | O_NONBLOCK);
}

struct debug_search search_from(const char *module_path)
{
    return (struct debug_search){.open_in_target = open_below_root, .module_path = module_path};
}
