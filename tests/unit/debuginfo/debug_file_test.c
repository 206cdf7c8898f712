#include <dlfcn.h>
#include <stdlib.h>

#include "debuginfo/elf_file.h"
#include "scratch.h"

#define MODULE_PATH "/memprof-sample/module.so"

static const char *const debuglink_places[] = {
    "/memprof-sample/module.debug",
    "/memprof-sample/.debug/module.debug",
    "/usr/lib/debug/memprof-sample/module.debug",
};

/* Makes module.so, stripped and with a link to module.debug. */
static void split(const char *sample)
{
    run("objcopy --only-keep-debug \"$SAMPLES\"/%s module.debug", sample);
    run("objcopy --strip-all --add-gnu-debuglink=module.debug \"$SAMPLES\"/%s module.so", sample);
}

static struct debug_file *find_from(const char *module_path)
{
    SCOPED(elf_image) module = must_open("module.so");
    struct debug_search search = search_from(module_path);
    return debug_file_find(module, &search);
}

static struct debug_file *find_beside_module(void)
{
    g_autofree char *path = g_canonicalize_filename("module.so", NULL);
    return find_from(path);
}

static void assert_found_by(const struct debug_file *file, const char *method)
{
    ck_assert_ptr_nonnull(file);
    ck_assert_str_eq(file->found_by, method);
    ck_assert(elf_image_find_symbol(file->image, "local_function", &(struct elf_symbol){0}));
}

START_TEST(a_debuglink_is_followed_in_the_target)
{
    split("dwarf5.so");
    run("install -D module.debug root%s", debuglink_places[_i]);
    SCOPED(debug_file) file = find_from(MODULE_PATH);
    assert_found_by(file, "debuglink");
    ck_assert_str_eq(file->path, debuglink_places[_i]);
}

START_TEST(a_debuglink_is_followed_in_our_filesystem_and_needs_no_build_id)
{
    split("no_build_id.so");
    SCOPED(debug_file) file = find_beside_module();
    assert_found_by(file, "debuglink");
    ck_assert_ptr_null(elf_image_build_id(file->image));
}

START_TEST(a_wrong_crc_is_passed_over)
{
    split("dwarf5.so");
    run("install -D module.debug root%1$s && echo >>root%1$s", debuglink_places[0]);
    ck_assert_ptr_null(find_from(MODULE_PATH));

    run("install -D module.debug root%s", debuglink_places[1]);
    SCOPED(debug_file) file = find_from(MODULE_PATH);
    assert_found_by(file, "debuglink");
    ck_assert_str_eq(file->path, debuglink_places[1]);
}

START_TEST(a_debuglink_with_a_folder_is_refused)
{
    split("dwarf5.so");
    SCOPED(elf_image) module = must_open("module.so");
    Elf64_Shdr link;
    ck_assert(elf_image_section_header(module, ".gnu_debuglink", &link));
    overwrite("module.so", link.sh_offset, "module/debug", strlen("module/debug"));
    run("install -D module.debug module/debug");
    ck_assert_ptr_null(find_beside_module());
}

START_TEST(a_pipe_in_place_of_the_debug_file_does_not_block)
{
    split("dwarf5.so");
    run("rm module.debug && mkfifo module.debug");
    ck_assert_ptr_null(find_beside_module());
}

START_TEST(the_build_id_comes_before_the_debuglink)
{
    split("dwarf5.so");
    run("install -D module.debug root%s", debuglink_places[0]);
    install_by_build_id("module.debug", SAMPLE_BUILD_ID);
    SCOPED(debug_file) file = find_from(MODULE_PATH);
    assert_found_by(file, "build-id");
    ck_assert(g_str_has_prefix(file->path, "/usr/lib/debug/.build-id/00/1122"));
}

START_TEST(a_wrong_build_id_is_passed_over)
{
    split("dwarf5.so");
    run("cp \"$SAMPLES\"/foreign.so in_folder && cp in_folder on_server");
    install_by_build_id("in_folder", SAMPLE_BUILD_ID);
    install_in_debuginfod("on_server", SAMPLE_BUILD_ID);
    ck_assert_ptr_null(find_from(MODULE_PATH));
}

START_TEST(debuginfod_is_loaded_and_asked_only_when_configured)
{
    split("dwarf5.so");
    ck_assert_ptr_null(find_from(MODULE_PATH));
    ck_assert_ptr_null(dlopen("libdebuginfod.so.1", RTLD_LAZY | RTLD_NOLOAD));

    install_in_debuginfod("module.debug", SAMPLE_BUILD_ID);
    SCOPED(debug_file) file = find_from(MODULE_PATH);
    ck_assert_msg(file, "nothing was fetched; is libdebuginfod installed?");
    assert_found_by(file, "debuginfod");
    ck_assert(g_str_has_prefix(file->path, getenv("DEBUGINFOD_CACHE_PATH")));
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("debug_file");
    TCase *tests = scratch_case(suite);
    tcase_add_loop_test(tests, a_debuglink_is_followed_in_the_target, 0,
                        G_N_ELEMENTS(debuglink_places));
    tcase_add_test(tests, a_debuglink_is_followed_in_our_filesystem_and_needs_no_build_id);
    tcase_add_test(tests, a_wrong_crc_is_passed_over);
    tcase_add_test(tests, a_debuglink_with_a_folder_is_refused);
    tcase_add_test(tests, a_pipe_in_place_of_the_debug_file_does_not_block);
    tcase_add_test(tests, the_build_id_comes_before_the_debuglink);
    tcase_add_test(tests, a_wrong_build_id_is_passed_over);
    tcase_add_test(tests, debuginfod_is_loaded_and_asked_only_when_configured);
    return suite;
}
