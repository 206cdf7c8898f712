#include <glib/gstdio.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/spill.h"
#include "base/text_table.h"
#include "unit.h"

/* More than may stay in memory. */
#define COUNT 2500000
#define MOST (8U << 20)

static char *folder;

static void spill_all(void)
{
    folder = g_strdup("spill-XXXXXX");
    ck_assert_ptr_nonnull(g_mkdtemp(folder));
    g_setenv(SPILL_FOLDER_VARIABLE, folder, TRUE);
    spill_set_allowance(0, MOST);
}

static void remove_folder(void)
{
    ck_assert_msg(g_rmdir(folder) == 0, "a file has a name");
    g_free(folder);
}

static index_list scrambled(void)
{
    index_list list = {0};
    for (uint64_t i = 0; i < COUNT; i++)
        list_push(&list, (uint32_t)(i * 1000003 % COUNT));
    return list;
}

static int compare_numbers(const void *a, const void *b)
{
    return (*(const uint32_t *)a > *(const uint32_t *)b) -
           (*(const uint32_t *)a < *(const uint32_t *)b);
}

static void assert_sorts(index_list *list)
{
    list_sort(list, compare_numbers);
    uint32_t in_place = 0;
    for (uint32_t i = 0; i < list->count; i++)
        in_place += list->at[i] == i;
    ck_assert_uint_eq(in_place, COUNT);
}

START_TEST(a_list_moves_to_a_private_file_and_outlives_a_trim)
{
    g_setenv("MEMPROF_FAULT", _i ? "no-tmpfile" : "", TRUE);
    SCOPED_LARGE index_list list = scrambled();
    ck_assert(spill_has_address(&list.at[COUNT - 1]));
    struct stat file;
    ck_assert_int_eq(fstat(((struct large_header *)(void *)list.at)[-1].fd, &file), 0);
    ck_assert_uint_eq(file.st_mode & 0777, 0600);
    ck_assert_uint_eq(file.st_nlink, 0);
    ck_assert_int_ge(file.st_blocks * 512, file.st_size);
    spill_write_back();
    spill_trim();
    assert_sorts(&list);
    ck_assert(succeeded(spill_check(0)));
}
END_TEST

static const struct {
    const char *variable;
    const char *value;
    const char *reason;
} useless_disks[] = {{SPILL_FOLDER_VARIABLE, "/dev/shm", "/dev/shm: it is in memory"},
                     {SPILL_FOLDER_VARIABLE, "/no/such", "/no/such: No such file"},
                     {"MEMPROF_FAULT", "full-disk", "its disk is too full"}};

START_TEST(with_no_disk_nothing_is_lost_and_the_check_says_why)
{
    g_setenv(useless_disks[_i].variable, useless_disks[_i].value, TRUE);
    SCOPED_LARGE index_list list = scrambled();
    ck_assert(!spill_has_address(list.at));
    SCOPED(error) error = spill_check(0);
    ck_assert(error && error->kind == ERROR_NO_ROOM);
    ck_assert_ptr_nonnull(strstr(error->message, useless_disks[_i].reason));
    ck_assert_ptr_nonnull(strstr(error->message, "Set " SPILL_FOLDER_VARIABLE));
    assert_sorts(&list);
}
END_TEST

START_TEST(a_file_that_cannot_grow_returns_to_memory)
{
    struct rlimit limit = {MOST, MOST};
    ck_assert_int_eq(setrlimit(RLIMIT_FSIZE, &limit), 0);
    SCOPED_LARGE index_list list = scrambled();
    ck_assert_ptr_nonnull(spill_folder());
    ck_assert(!succeeded(spill_check(0)));
    assert_sorts(&list);
}
END_TEST

START_TEST(texts_keep_their_numbers_and_places)
{
    struct text_table table;
    text_table_init(&table);
    uint32_t first = text_table_intern(&table, "first");
    const char *place = table.texts.at[first];
    uint32_t right = 0;
    for (uint32_t i = 0; i < 2 * 300000; i++) {
        g_autofree char *text = g_strdup_printf("the text with the number %u", i % 300000);
        right += text_table_intern(&table, text) == first + 1 + i % 300000;
    }
    ck_assert_uint_eq(right, 2 * 300000ULL);
    ck_assert_ptr_eq(table.texts.at[text_table_find(&table, "first")], place);
    ck_assert_uint_eq(text_table_find(&table, "absent"), 0);
    text_table_deinit(&table);
}
END_TEST

Suite *test_suite(void)
{
    TCase *tests = tcase_create("spill");
    tcase_set_timeout(tests, 60);
    tcase_add_checked_fixture(tests, spill_all, remove_folder);
    tcase_add_loop_test(tests, a_list_moves_to_a_private_file_and_outlives_a_trim, 0, 2);
    tcase_add_loop_test(tests, with_no_disk_nothing_is_lost_and_the_check_says_why, 0,
                        G_N_ELEMENTS(useless_disks));
    tcase_add_test(tests, a_file_that_cannot_grow_returns_to_memory);
    tcase_add_test(tests, texts_keep_their_numbers_and_places);
    Suite *suite = suite_create("spill");
    suite_add_tcase(suite, tests);
    return suite;
}
