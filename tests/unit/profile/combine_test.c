#include "profile/combine.h"
#include "profile_fixtures.h"
#include "unit.h"

static struct process_profile *process_at(const struct profile *profile, guint index)
{
    return profile->processes->pdata[index];
}

START_TEST(the_later_copy_of_a_recording_stands_for_both)
{
    SCOPED(profile) total = profile_create();
    SCOPED(profile) more = profile_create();
    add_process(total, 1, "early")->duration = SECONDS(1);
    add_process(total, 2, "late")->duration = SECONDS(9);
    add_process(more, 1, "late")->duration = SECONDS(2);
    add_process(more, 2, "early")->duration = SECONDS(8);
    add_process(more, 1, "another host")->started_at++;

    g_autoptr(GArray) repeated = g_array_new(FALSE, FALSE, sizeof(int32_t));
    profile_merge(total, more, repeated);
    ck_assert_uint_eq(more->processes->len, 0);
    ck_assert_uint_eq(repeated->len, 2);
    ck_assert_uint_eq(total->processes->len, 3);
    ck_assert_str_eq(process_at(total, 0)->command, "late");
    ck_assert_str_eq(process_at(total, 1)->command, "late");
    ck_assert_str_eq(process_at(total, 2)->command, "another host");
}

START_TEST(only_whole_folders_are_moved)
{
    SCOPED(profile) profile = profile_create();
    struct process_profile *process = add_process(profile, 1, "ruby");
    uint32_t inside = process_profile_intern(process, "/srv/4/a.rb");
    uint32_t beside = process_profile_intern(process, "/srv/41/a.rb");
    ck_assert(!profile_move_folder(profile, "/sr", "/x"));
    ck_assert(profile_move_folder(profile, "/srv/4/", "/srv/5"));
    ck_assert_str_eq(process_profile_name(process, inside), "/srv/5/a.rb");
    ck_assert_str_eq(process_profile_name(process, beside), "/srv/41/a.rb");
    ck_assert_uint_ne(process_profile_intern(process, "/srv/4/a.rb"), inside);
}

Suite *test_suite(void)
{
    TCase *tests = tcase_create("combine");
    tcase_add_test(tests, the_later_copy_of_a_recording_stands_for_both);
    tcase_add_test(tests, only_whole_folders_are_moved);
    Suite *suite = suite_create("combine");
    suite_add_tcase(suite, tests);
    return suite;
}
