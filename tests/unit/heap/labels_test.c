#include "heap/labels.h"
#include "unit.h"

static const char *const names[] = {"audit.metrics",
                                    "sql.active_record",
                                    "HTTP_USER_AGENT",
                                    "Content-Type",
                                    "ActiveRecord::Base",
                                    "__recursive_key__",
                                    "empty?",
                                    "sha1",
                                    "@memo",
                                    "IssuesController"};

static const char *const data[] = {"",
                                   "42",
                                   "alice@example.com",
                                   "/issues/12",
                                   "SELECT * FROM users",
                                   "4111-1111-1111-1111",
                                   "d41d8cd98f00b204e9800998ecf8427e",
                                   "deadbeefcafe",
                                   "f47ac10b-58cc-4372-a567-0e02b2c3d479",
                                   "kTxQzLmVwRbN",
                                   "user:1042",
                                   "correcthorsebatterystaple",
                                   "caf\xc3\xa9"};

START_TEST(a_name_is_shown)
{
    ck_assert_msg(looks_like_name(names[_i]), "%s", names[_i]);
}
END_TEST

START_TEST(data_is_shown_only_on_request)
{
    ck_assert_msg(!label_of_key(data[_i], false, false), "%s", data[_i]);
    g_autofree char *label = label_of_key(data[_i], false, true);
    g_autofree char *expected = g_strdup_printf("[\"%s\"]", data[_i]);
    ck_assert_str_eq(label, expected);
}
END_TEST

START_TEST(a_symbol_reads_as_in_ruby)
{
    g_autofree char *bare = label_of_key("log", true, false);
    g_autofree char *quoted = label_of_fiber_local("a.b", false);
    g_autofree char *hidden = label_of_fiber_local("session_81723", false);
    ck_assert_str_eq(bare, "[:log]");
    ck_assert_str_eq(quoted, "Thread.current[:\"a.b\"]");
    ck_assert_str_eq(hidden, "Thread.current[*]");
}
END_TEST

Suite *test_suite(void)
{
    TCase *tests = tcase_create("keys");
    tcase_set_timeout(tests, 30);
    tcase_add_loop_test(tests, a_name_is_shown, 0, G_N_ELEMENTS(names));
    tcase_add_loop_test(tests, data_is_shown_only_on_request, 0, G_N_ELEMENTS(data));
    tcase_add_test(tests, a_symbol_reads_as_in_ruby);
    Suite *suite = suite_create("labels");
    suite_add_tcase(suite, tests);
    return suite;
}
