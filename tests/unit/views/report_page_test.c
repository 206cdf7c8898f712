/* What a report's page says first. tests/integration/reports has the tests in a browser. */
#include "profile_fixtures.h"
#include "readback.h"
#include "unit.h"

#define MIB (1U << 20)

static const struct report_options html = {.format = FORMAT_HTML};

static void add_survivors(struct process_profile *process, int32_t line, uint64_t bytes)
{
    add_point_site(process, "a.rb", line, "String", 1);
    struct timeline_point *point =
        &g_array_index(process->timeline, struct timeline_point, process->timeline->len - 1);
    g_array_index(point->sites, struct timeline_site, point->sites->len - 1).survivor_bytes = bytes;
    point->survivor_bytes += bytes;
}

/* Seven large caches fill at once, and line 8 gains `leak` bytes between any two counts. */
static struct profile *caches_beside(uint64_t leak)
{
    struct profile *profile = profile_create();
    struct process_profile *process = add_process(profile, 1, "ruby");
    give_bytes(process);
    add_row(process, "a.rb", 1, "String", 0, 10, 10);
    last_row(process)->allocated_bytes = 8 * MIB;
    for (uint64_t i = 0; i <= 4; i++) {
        add_point(process, SECONDS(10 * i), MIB, 0, 0, 0);
        for (int32_t line = 1; line <= 7; line++)
            add_survivors(process, line, i ? MIB : 0);
        add_survivors(process, 8, i * leak);
    }
    return profile;
}

START_TEST(it_names_the_largest_site_and_the_one_that_keeps_rising)
{
    SCOPED(profile) profile = caches_beside(2048);
    assert_shows(profile, html,
                 "The process allocated 8.0 MiB; the largest site is String at a.rb:1, with 8.0 "
                 "MiB (100.0%).");
    assert_shows(profile, html,
                 "String at a.rb:8 was still growing at the end: its survivor bytes rose from 2.0 "
                 "KiB to 8.0 KiB in the last 30.0 s.");
    assert_shows(profile, html, "\"String at a.rb:8 (still growing)\"");
}

START_TEST(warm_up_is_not_called_growth)
{
    SCOPED(profile) profile = caches_beside(0);
    g_autofree char *page = report_as_string(profile, html);
    ck_assert_ptr_null(strstr(page, "still growing"));
}

START_TEST(a_peak_that_has_passed_comes_first)
{
    SCOPED(profile) profile = caches_beside(0);
    last_row(profile->processes->pdata[0])->peak_bytes = 200 * MIB;
    assert_shows(profile, html, "The process held 200.0 MiB at the peak");
}

START_TEST(a_peak_that_is_an_estimate_or_a_sum_says_so)
{
    SCOPED(profile) profile = caches_beside(0);
    struct process_profile *first = profile->processes->pdata[0];
    last_row(first)->peak_bytes = 200 * MIB;
    first->peak.is_estimate = true;
    assert_shows(profile, html, "The process held ~200.0 MiB at the peak");
    give_bytes(add_process(profile, 2, "ruby"));
    assert_shows(profile, html, "held ~200.0 MiB at their separate peaks");
}

START_TEST(a_process_that_joins_is_not_called_growth)
{
    SCOPED(profile) profile = caches_beside(0);
    const struct process_profile *first = profile->processes->pdata[0];
    for (int32_t pid = 2; pid <= 4; pid++) {
        struct process_profile *worker = add_process(profile, pid, "ruby");
        give_bytes(worker);
        worker->started_at = first->started_at + SECONDS(10 * pid - 5);
        for (int32_t i = pid; i <= 4; i++) {
            add_point(worker, SECONDS(10 * (i - pid) + 5), MIB, 0, 0, 0);
            add_survivors(worker, 1, MIB);
        }
    }
    g_autofree char *page = report_as_string(profile, html);
    ck_assert_ptr_nonnull(strstr(page, "of the sites that grew most"));
    ck_assert_ptr_null(strstr(page, "still growing"));
}

START_TEST(requests_come_first_with_the_slowest_on_top)
{
    SCOPED(profile) profile = profile_create();
    struct process_profile *process = add_process(profile, 1, "puma");
    add_trace(process, "fd", "read", "calls", 1);
    add_trace(process, "requests", "GET /often", "calls", 100);
    add_trace(process, "requests", "GET /often", "time", SECONDS(10));
    add_trace(process, "requests", "GET /slow", "calls", 1);
    add_trace(process, "requests", "GET /slow", "time", SECONDS(2));
    g_autofree char *page = report_as_string(profile, html);
    const char *times = strstr(page, "Time by endpoint");
    ck_assert(strstr(times, "GET /slow") < strstr(times, "GET /often"));
    ck_assert_ptr_nonnull(strstr(times, "\"read\""));
}

Suite *test_suite(void)
{
    TCase *tests = tcase_create("all");
    tcase_add_test(tests, it_names_the_largest_site_and_the_one_that_keeps_rising);
    tcase_add_test(tests, warm_up_is_not_called_growth);
    tcase_add_test(tests, a_peak_that_has_passed_comes_first);
    tcase_add_test(tests, a_peak_that_is_an_estimate_or_a_sum_says_so);
    tcase_add_test(tests, a_process_that_joins_is_not_called_growth);
    tcase_add_test(tests, requests_come_first_with_the_slowest_on_top);
    Suite *suite = suite_create("report page");
    suite_add_tcase(suite, tests);
    return suite;
}
