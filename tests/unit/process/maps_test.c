#include "process/mappings.h"
#include "unit.h"

#define SIZE 0x10000
#define REACH 0x7fff0000
#define LINE(range, path) range " r-xp 00000000 00:00 0 " path "\n"

static const struct mapping *at(const GArray *maps, guint index)
{
    return &g_array_index(maps, struct mapping, index);
}

START_TEST(every_field_is_read)
{
    g_autoptr(GArray) maps = maps_parse("1000-3000 r-xp 0000a000 fe:01 77     /a b (deleted)\n"
                                        "ffffffffff600000-ffffffffff601000 rw-s 0 00:00 0 ");
    ck_assert_uint_eq(maps->len, 2);
    const struct mapping *file = at(maps, 0);
    ck_assert(file->start == 0x1000 && file->end == 0x3000 && file->offset == 0xa000);
    ck_assert(file->inode == 77 && file->executable && !file->writable);
    ck_assert_str_eq(file->path, "/a b (deleted)");
    ck_assert(at(maps, 1)->start == 0xffffffffff600000 && at(maps, 1)->writable);
    ck_assert_str_eq(at(maps, 1)->path, "");
}
END_TEST

START_TEST(nonsense_is_passed_over_and_overlaps_are_cut)
{
    g_autoptr(GArray) maps = maps_parse("\nwords\n1000-2000 r-x\n" LINE("3000-3000", "") LINE(
        "1000-3000", "a") LINE("1000-2000", "b") LINE("2000-5000", "c"));
    ck_assert_uint_eq(maps->len, 2);
    ck_assert(at(maps, 1)->start == 0x3000 && at(maps, 1)->end == 0x5000);
}
END_TEST

START_TEST(an_address_is_found_up_to_the_last_byte)
{
    g_autoptr(GArray) maps = maps_parse(LINE("1000-2000", "a") LINE("3000-4000", "b"));
    ck_assert_ptr_null(maps_find(maps, 0xfff));
    ck_assert_ptr_eq(maps_find(maps, 0x1000), at(maps, 0));
    ck_assert_ptr_null(maps_find(maps, 0x2000));
    ck_assert_ptr_eq(maps_find(maps, 0x3fff), at(maps, 1));
    ck_assert_ptr_null(maps_find(maps, 0x4000));
}
END_TEST

static uint64_t gap_near_code(const char *text)
{
    g_autoptr(GArray) maps = maps_parse(text);
    return maps_find_gap(maps, 0x100000000, 0x100100000, SIZE, REACH);
}

#define CODE LINE("100000000-100100000", "code")
#define ALL_BELOW LINE("1000-100000000", "")

START_TEST(the_nearest_gap_below_comes_first)
{
    ck_assert_uint_eq(gap_near_code(CODE LINE("200000000-200001000", "")), 0xffff0000);
    ck_assert_uint_eq(gap_near_code(LINE("f0000000-ffff1000", "") CODE), 0xefff0000);
    ck_assert_uint_eq(gap_near_code(ALL_BELOW CODE LINE("200000000-200001000", "")), 0x100100000);
}
END_TEST

START_TEST(no_gap_is_out_of_reach_or_in_the_way)
{
    ck_assert_uint_eq(gap_near_code(LINE("80000000-100000000", "") CODE), 0);
    ck_assert_uint_eq(gap_near_code(ALL_BELOW CODE LINE("100200000-100300000", "[stack]")), 0);
    ck_assert_uint_eq(gap_near_code(ALL_BELOW CODE LINE("100100000-100200000", "[heap]")
                                        LINE("200000000-200001000", "")),
                      0);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("maps");
    TCase *tests = tcase_create("maps");
    tcase_add_test(tests, every_field_is_read);
    tcase_add_test(tests, nonsense_is_passed_over_and_overlaps_are_cut);
    tcase_add_test(tests, an_address_is_found_up_to_the_last_byte);
    tcase_add_test(tests, the_nearest_gap_below_comes_first);
    tcase_add_test(tests, no_gap_is_out_of_reach_or_in_the_way);
    suite_add_tcase(suite, tests);
    return suite;
}
