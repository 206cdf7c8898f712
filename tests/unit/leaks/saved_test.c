#include <stdio.h>
#include <string.h>

#include "leaks/saved.h"
#include "recording/store.h"
#include "unit.h"

#define GROWING 25

static struct leaks *example(void)
{
    struct leaks *leaks = leaks_create();
    leaks->command = "puma";
    leaks->ruby_version = "3.1.2";
    leaks->significant = GROWING;
    leaks->bounded = 1;
    for (int i = 0; i <= GROWING; i++)
        leaks_add_row(leaks, (struct leak){.holder = i < GROWING ? "LOG" : "CACHE", .bytes = -i});
    struct leak_store store = {.place = {.file = "a\xff.rb", .line = 4},
                               .entry = "Job#perform",
                               .frames = g_array_new(FALSE, FALSE, sizeof(struct leak_frame))};
    g_array_append_val(store.frames, store.place);
    g_array_append_val(g_array_index(leaks->rows, struct leak, 0).stores, store);
    return leaks;
}

static void check_example(const struct saved_leaks *saved)
{
    const struct leak *rows = (const void *)saved->leaks->rows->data;
    ck_assert_uint_eq(saved->leaks->significant, 20);
    ck_assert_str_eq(rows[20].holder, "CACHE");
    ck_assert_int_eq(rows[20].bytes, -GROWING);
    const struct leak_store *store = &g_array_index(rows[0].stores, struct leak_store, 0);
    ck_assert_str_eq(g_array_index(store->frames, struct leak_frame, 0).file, "a\xff.rb");
    ck_assert_str_eq(store->entry, "Job#perform");
    ck_assert_ptr_null(store->app_place.file);
    ck_assert_str_eq(saved->warnings->pdata[0], "beware");
    ck_assert_ptr_nonnull(strstr(saved->warnings->pdata[1], "found 25 growing"));
}

static void overwrite(const char *path, const char *data, size_t size)
{
    FILE *out = fopen(path, "w");
    ck_assert(out && fwrite(data, 1, size, out) == size && fclose(out) == 0);
}

static void check_damage(const char *path)
{
    g_autofree char *data = NULL;
    gsize size;
    ck_assert(g_file_get_contents(path, &data, &size, NULL));
    for (gsize at = 0; at < size; at += 7) {
        overwrite(path, data, at);
        ck_assert_ptr_null(saved_leaks_read(1));
        data[at] ^= 0x55;
        overwrite(path, data, size);
        SCOPED(saved_leaks) saved = saved_leaks_read(1);
        ck_assert(!saved ||
                  saved->leaks->significant + saved->leaks->bounded == saved->leaks->rows->len);
        data[at] ^= 0x55;
    }
}

START_TEST(the_largest_holders_come_back_and_damage_is_harmless)
{
    g_autofree char *folder = g_dir_make_tmp("memprof-test-XXXXXX", NULL);
    g_setenv("MEMPROF_HOME", folder, TRUE);
    SCOPED(leaks) leaks = example();
    g_autoptr(GPtrArray) warnings = g_ptr_array_new();
    g_ptr_array_add(warnings, (char *)"beware");
    ASSERT_OK(saved_leaks_write(1, leaks, warnings));
    SCOPED(saved_leaks) saved = saved_leaks_read(1);
    ck_assert_ptr_nonnull(saved);
    check_example(saved);
    g_autofree char *path = store_path(1, STORE_LEAKS);
    check_damage(path);
    store_remove(1);
    ck_assert_int_eq(rmdir(folder), 0);
}

Suite *test_suite(void)
{
    TCase *tests = tcase_create("file");
    tcase_set_timeout(tests, 60);
    tcase_add_test(tests, the_largest_holders_come_back_and_damage_is_harmless);
    Suite *suite = suite_create("saved");
    suite_add_tcase(suite, tests);
    return suite;
}
