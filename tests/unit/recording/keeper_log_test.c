#include "base/log.h"
#include "keeper/keeper_log.h"
#include "recording/store.h"
#include "unit.h"

START_TEST(a_full_log_keeps_its_start_and_its_end)
{
    g_autofree char *folder = g_dir_make_tmp("memprof-test-XXXXXX", NULL);
    g_setenv("MEMPROF_HOME", folder, TRUE);
    keeper_log_start(1);
    g_autofree char *long_text = g_strnfill(100000, '\033');
    for (int i = 0; i < 10000; i++)
        log_debug("line %d%s.", i, i % 1000 == 500 ? long_text : "");
    log_set_writer(NULL);

    g_autofree char *path = store_log_path(1);
    g_autofree char *text = NULL;
    ck_assert(g_file_get_contents(path, &text, NULL, NULL));
    ck_assert_uint_le(strlen(text), KEEPER_LOG_MAX_BYTES);
    ck_assert(strstr(text, "] line 0.\n") && g_str_has_suffix(text, "] line 9999.\n"));
    g_auto(GStrv) parts = g_strsplit(text, "\n(lines were dropped here)\n[", -1);
    ck_assert_uint_eq(g_strv_length(parts), 2);
    store_remove(1);
    ck_assert_int_eq(rmdir(folder), 0);
}

Suite *test_suite(void)
{
    TCase *tests = tcase_create("file");
    tcase_set_timeout(tests, 30);
    tcase_add_test(tests, a_full_log_keeps_its_start_and_its_end);
    Suite *suite = suite_create("keeper_log");
    suite_add_tcase(suite, tests);
    return suite;
}
