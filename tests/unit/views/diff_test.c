#include "profile_fixtures.h"
#include "readback.h"
#include "unit.h"
#include "views/diff/diff.h"

static struct profile *before, *after;
static struct process_profile *earlier, *later;
static struct report_options options;

static void create_profiles(void)
{
    before = profile_create();
    after = profile_create();
    earlier = add_process(before, 7, "ruby");
    later = add_process(after, 8, "ruby");
    options = (struct report_options){0};
}

static void destroy_profiles(void)
{
    profile_destroy(before);
    profile_destroy(after);
}

static char *written(enum report_format format)
{
    options.format = format;
    SCOPED(diff) diff = NULL;
    ASSERT_OK(diff_create(before, after, &options, &diff));
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    ASSERT_OK(diff_write(diff, out));
    ck_assert_int_eq(fclose(out), 0);
    return text;
}

static void assert_key(const char *key, const char *expected)
{
    for (enum report_format format = FORMAT_YAML; format <= FORMAT_JSON; format++) {
        g_autofree char *document = written(format);
        g_autofree char *member = read_back(format, document, key);
        ck_assert_str_eq(member, expected);
    }
}

static void assert_has(enum report_format format, const char *part)
{
    g_autofree char *text = written(format);
    ck_assert_msg(strstr(text, part), "wanted:\n%s\nin:\n%s", part, text);
}

/* In another order, so that the two number their names differently. */
static void add_usual_rows(void)
{
    add_row(earlier, "a.rb", 1, "Same", 0, 5000, 5);
    add_row(earlier, "a.rb", 2, "Grows", 0, 100, 1);
    add_row(earlier, "a.rb", 3, "Gone", 0, 1200, 2);
    add_row(later, "b\x1b.rb", 4, "New", 0, 30, 30);
    add_row(later, "a.rb", 2, "Grows", 0, 400, 1);
    add_row(later, "a.rb", 1, "Same", 0, 5000, 5);
}

START_TEST(text_has_the_largest_changes_first)
{
    add_usual_rows();
    g_autofree char *text = written(FORMAT_TEXT);
    ck_assert_str_eq(text,
                     "Before     7 ruby (Ruby 3.4.8), attached; 60.0 s from 2026-01-31T09:30:00Z\n"
                     "After      8 ruby (Ruby 3.4.8), attached; 60.0 s from 2026-01-31T09:30:00Z\n"
                     "Allocated  -870 objects (down 13.8%), from 6,300 to 5,430\n"
                     "Retained   +28 objects (up 350.0%), from 8 to 36; this includes "
                     "garbage, so it depends on when the GC last ran\n"
                     "\n"
                     "ALLOCATED  RETAINED  BEFORE  AFTER  CLASS  SITE\n"
                     "   -1,200        -2   1,200      0  Gone   a.rb:3\n"
                     "     +300         0     100    400  Grows  a.rb:2\n"
                     "      +30       +30       0     30  New    b\\x1B.rb:4\n"
                     "\n"
                     "BEFORE and AFTER are allocated objects.\n");
}

START_TEST(data_has_the_change_and_both_sides)
{
    add_usual_rows();
    options = (struct report_options){.by = BY_CLASS, .sort = SORT_RETAINED, .top = 1};
    assert_key("classes", "[{class:'New',allocated:30,retained:30,before:{allocated:0,retained:0},"
                          "after:{allocated:30,retained:30}}]");
    assert_key("objects", "{allocated:-870,retained:28,before:{allocated:6300,retained:8},"
                          "after:{allocated:5430,retained:36}}");
    assert_key("warnings", "absent");
    assert_key("estimated", "absent");
    assert_has(FORMAT_TEXT, "2 more rows changed; --top 3 shows all.");
}

START_TEST(samples_are_scaled_and_marked)
{
    earlier->sample = earlier->stacks = 100;
    add_row(earlier, "a.rb", 1, "A", add_call(earlier, 0, "A#b", "a.rb", 1), 3, 0);
    add_row(later, "a.rb", 1, "A", add_call(later, 0, "A#b", "a.rb", 1), 310, 0);
    options.by = BY_STACK;
    assert_key("estimated", "true");
    assert_has(FORMAT_TEXT, "~+10        ~0    ~300   ~310  A\n    A#b  a.rb:1\n");
}

START_TEST(what_one_side_did_not_count_is_no_change)
{
    add_row(earlier, "a.rb", 1, "A", 0, 10, 0);
    add_row(later, "a.rb", 1, "A", 0, 10, 7);
    earlier->retained_known = false;
    assert_key("sites", "[]");
    assert_has(FORMAT_TEXT, "Retained   not counted in both\n\nNothing to show: every row has");
    assert_has(FORMAT_YAML, "objects:\n  allocated: 0\n  retained: null\n");

    struct diff *diff;
    options.sort = SORT_RETAINED;
    ASSERT_FAILS(diff_create(before, after, &options, &diff), "the first profile: this recording");
}

START_TEST(tracers_and_native_memory_are_compared_where_both_have_them)
{
    add_trace(earlier, "fd", "read", "calls", 10);
    add_trace(earlier, "fd", "poll", "calls", 2);
    add_trace(later, "fd", "read", "calls", 13);
    add_trace(later, "fd", "read", "unknown_before", 99);
    add_trace(later, "redis", "get", "calls", 1);
    add_native_row(earlier, 0, "xmlParse", 4096, 1024);
    assert_key("tracers", "{fd:{read:{calls:3},poll:{calls:-2}}}");
    assert_key("native", "absent");
    assert_key("warnings", "['--native was on only before, so it is left out',"
                           "'the redis tracer was on only after, so it is left out']");

    add_native_row(later, 0, "xmlParse", 1024, 3072);
    assert_has(FORMAT_YAML, "native:\n- allocated_bytes: -3072\n  retained_bytes: 2048\n");
    assert_has(FORMAT_TEXT, "~-3.0 KiB  ~+2.0 KiB  ~4.0 KiB  ~1.0 KiB");
}

START_TEST(an_unfair_comparison_is_pointed_out)
{
    add_row(earlier, "/1/a.rb", 1, "A", 0, 10, 0);
    add_row(later, "/2/a.rb", 1, "A", 0, 10, 0);
    later->duration = SECONDS(100);
    assert_has(FORMAT_JSON, "the recordings lasted 60.0 s and 100.0 s");
    assert_has(FORMAT_JSON, "only 0.0% of the objects are in rows that both profiles have");

    later->pid = earlier->pid;
    assert_key("warnings", "absent");
    later->duration = SECONDS(1);
    assert_has(FORMAT_JSON, "the first profile is the later one");
}

START_TEST(a_fix_that_saves_bytes_is_down_whatever_the_garbage)
{
    give_bytes(earlier);
    give_bytes(later);
    add_row(earlier, "a.rb", 1, "Churn", 0, 9000, 100);
    last_row(earlier)->retained_bytes = 4000;
    add_row(earlier, "a.rb", 2, "String", 0, 1, 0);
    last_row(earlier)->allocated_bytes = last_row(earlier)->peak_bytes = 96 << 20;
    add_row(later, "a.rb", 1, "Churn", 0, 9000, 8000);
    last_row(later)->retained_bytes = 320000;
    add_row(later, "a.rb", 2, "String", 0, 2, 0);
    last_row(later)->allocated_bytes = last_row(later)->peak_bytes = 24 << 20;
    assert_has(FORMAT_TEXT, "Peak       -72.0 MiB (down 75.0%), from 96.0 MiB to 24.0 MiB\n"
                            "Allocated  -72.0 MiB (down 75.0%), from 96.0 MiB to 24.0 MiB\n");
    g_autofree char *text = written(FORMAT_TEXT);
    ck_assert_msg(!strstr(text, "Retained") && !strstr(text, "Churn"), "%s", text);
    assert_has(FORMAT_YAML, "  retained: 7900\n  retained_bytes: 316000\n");

    options.sort = SORT_BYTES;
    assert_has(FORMAT_TEXT, "this includes garbage");
}

START_TEST(huge_counts_do_not_wrap)
{
    add_row(earlier, "a.rb", 1, "A", 0, UINT64_MAX, 0);
    assert_has(FORMAT_YAML, "allocated: -9223372036854775807");
}

Suite *test_suite(void)
{
    TCase *tests = tcase_create("diff");
    tcase_add_checked_fixture(tests, create_profiles, destroy_profiles);
    tcase_add_test(tests, text_has_the_largest_changes_first);
    tcase_add_test(tests, data_has_the_change_and_both_sides);
    tcase_add_test(tests, samples_are_scaled_and_marked);
    tcase_add_test(tests, what_one_side_did_not_count_is_no_change);
    tcase_add_test(tests, tracers_and_native_memory_are_compared_where_both_have_them);
    tcase_add_test(tests, an_unfair_comparison_is_pointed_out);
    tcase_add_test(tests, a_fix_that_saves_bytes_is_down_whatever_the_garbage);
    tcase_add_test(tests, huge_counts_do_not_wrap);
    Suite *suite = suite_create("diff");
    suite_add_tcase(suite, tests);
    return suite;
}
