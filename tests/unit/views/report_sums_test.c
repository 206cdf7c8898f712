/* What a report makes of several processes. */
#include "profile_fixtures.h"
#include "readback.h"
#include "unit.h"

#define MIB (1U << 20)

static struct process_profile *add_worker(struct profile *profile, int32_t pid, const char *method)
{
    struct process_profile *process = add_process(profile, pid, "puma");
    add_row(process, "a.erb", 1, "String", add_call(process, 0, method, "a.erb", 1), 10, 0);
    return process;
}

START_TEST(a_template_has_one_name_in_all_workers)
{
    static const char *const cases[][3] = {
        {"_a_html_erb__123_40", "_a_html_erb___987_60", "_a_html_erb (a.erb);String at a.erb:1 20"},
        {"block in _a_erb__1_2", "block in _a_erb__3_4",
         "block in _a_erb (a.erb);String at a.erb:1 20"},
        {"A#_v_1_2", "A#_v_3_4", "A#_v_1_2;String at a.erb:1 10"},
        {"A#v__1_2", "A#v__3_4", "A#v__1_2;String at a.erb:1 10"},
        {"__1_2", "_2", "__1_2 (a.erb);String at a.erb:1 10"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        SCOPED(profile) profile = profile_create();
        add_worker(profile, 1, cases[i][0]);
        add_worker(profile, 2, cases[i][1]);
        assert_shows(profile, (struct report_options){.format = FORMAT_FOLDED}, cases[i][2]);
    }
}

START_TEST(a_warning_counts_the_idle_master_too)
{
    SCOPED(profile) profile = profile_create();
    add_trace(add_process(profile, 1, "master"), "fd", "read", "calls", 1);
    struct process_profile *traced = add_worker(profile, 2, "a");
    add_trace(traced, "fd", "read", "calls", 1);
    add_trace(traced, "redis", "get", "calls", 1);
    add_trace(traced, "malloc", "free", "calls", 1);
    assert_member(profile, (struct report_options){0}, "warnings", "absent");
    add_worker(profile, 3, "a");
    assert_member(profile, (struct report_options){0}, "warnings",
                  "['the fd tracer was on in 2 of the 3 processes, so its figures leave out the "
                  "others','the redis and malloc tracers were on in 1 of the 3 processes, so their "
                  "figures leave out the others']");
}

/* It is counted every 20 s, and allocates 1,000 objects a second. */
static void add_steady_worker(struct profile *profile, int32_t pid, uint64_t start, uint64_t end)
{
    struct process_profile *process = add_worker(profile, pid, "a");
    process->state = STATE_DETACHED;
    process->started_at += SECONDS(start);
    process->duration = SECONDS(end - start);
    for (uint64_t at = 0; at <= end - start; at += 20)
        add_point(process, SECONDS(at), 100 * MIB, 0, at * 1000, 0);
}

START_TEST(the_timeline_says_where_processes_join_and_leave)
{
    SCOPED(profile) profile = profile_create();
    add_steady_worker(profile, 1, 0, 100);
    add_steady_worker(profile, 2, 20, 60);
    assert_shows(profile, (struct report_options){0}, "The figures are sums over 2 processes");
    assert_shows(profile, (struct report_options){0}, "2 joined at 20.0 s, 2 left at 60.0 s.");
    assert_shows(profile, (struct report_options){.format = FORMAT_HTML}, "\"2 joins\"");
}

START_TEST(a_moment_with_an_old_count_is_not_shown)
{
    SCOPED(profile) profile = profile_create();
    add_steady_worker(profile, 1, 0, 60);
    add_steady_worker(profile, 2, 1, 61);
    g_autofree char *text = report_as_string(profile, (struct report_options){0});
    const char *timeline = strstr(text, "Over time");
    ck_assert_msg(strstr(timeline, "21.0 s") && strstr(timeline, "41.0 s") &&
                      !strstr(timeline, "40.0 s") && !strstr(timeline, "60.0 s"),
                  "%s", timeline);
}

Suite *test_suite(void)
{
    TCase *tests = tcase_create("all");
    tcase_add_test(tests, a_template_has_one_name_in_all_workers);
    tcase_add_test(tests, a_warning_counts_the_idle_master_too);
    tcase_add_test(tests, the_timeline_says_where_processes_join_and_leave);
    tcase_add_test(tests, a_moment_with_an_old_count_is_not_shown);
    Suite *suite = suite_create("report sums");
    suite_add_tcase(suite, tests);
    return suite;
}
