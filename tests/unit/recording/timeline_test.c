#include "profile_fixtures.h"
#include "recording/rss_log.h"
#include "recording/timeline_points.h"
#include "unit.h"

#define POINT(process, index) (&g_array_index((process)->timeline, struct timeline_point, index))
#define SITE(point, index) (&g_array_index((point)->sites, struct timeline_site, index))

static void count_at(struct process_profile *process, uint64_t time)
{
    process->duration = process->retained_at = time;
    timeline_extend(process, 4096, 100, NULL);
}

START_TEST(a_long_recording_keeps_few_points_evenly_spread)
{
    SCOPED(profile) profile = profile_create();
    struct process_profile *process = add_process(profile, 1, "ruby");
    const uint64_t end = SECONDS(100000);
    for (uint64_t time = 0; time <= end; time += SECONDS(10))
        count_at(process, time);

    ck_assert_uint_eq(process->timeline->len, 120);
    ck_assert_uint_eq(POINT(process, 0)->at, 0);
    ck_assert_uint_eq(POINT(process, 119)->at, end);
    for (guint i = 1; i < 120; i++)
        ck_assert_uint_le(POINT(process, i)->at - POINT(process, i - 1)->at, 2 * end / 119);
    ASSERT_OK(process_profile_check(process));
}

START_TEST(a_point_has_the_totals_and_the_largest_sites)
{
    SCOPED(profile) profile = profile_create();
    struct process_profile *process = add_process(profile, 1, "ruby");
    for (int line = 0; line <= 100; line++)
        add_row(process, "a.rb", line, "A", 0, 200, (uint64_t)line);
    add_row(process, "a.rb", 1, "A", add_call(process, 0, "f", "a.rb", 1), 200, 150);
    process->dropped = 7;
    process->dropped_retained = 3;
    count_at(process, SECONDS(1));

    const struct timeline_point *point = POINT(process, 0);
    ck_assert_uint_eq(point->rss_bytes, 4096);
    ck_assert_uint_eq(point->live_objects, 100);
    ck_assert_uint_eq(point->allocated, 102 * 200 + 7);
    ck_assert_uint_eq(point->retained, 5050 + 150 + 3);
    ck_assert_uint_eq(point->sites->len, 50);
    ck_assert_int_eq(SITE(point, 0)->line, 1);
    ck_assert_uint_eq(SITE(point, 0)->retained, 151);
    ck_assert_int_eq(SITE(point, 49)->line, 52);
}

START_TEST(a_count_that_is_not_newer_adds_no_point)
{
    SCOPED(profile) profile = profile_create();
    struct process_profile *process = add_process(profile, 1, "ruby");
    count_at(process, SECONDS(2));
    count_at(process, SECONDS(2));
    count_at(process, SECONDS(1));
    ck_assert_uint_eq(process->timeline->len, 1);
}

START_TEST(points_are_inherited_by_name_until_a_reset)
{
    SCOPED(profile) profile = profile_create();
    struct process_profile *earlier = add_process(profile, 1, "ruby");
    add_row(earlier, "a.rb", 1, "A", 0, 2, 1);
    count_at(earlier, SECONDS(1));

    struct process_profile *later = add_process(profile, 1, "ruby");
    add_row(later, "b.rb", 1, "B", 0, 2, 1);
    timeline_inherit(later, earlier);
    const struct timeline_site *site = SITE(POINT(later, 0), 0);
    ck_assert_str_eq(process_profile_name(later, site->file), "a.rb");
    ck_assert_str_eq(process_profile_name(later, site->class_name), "A");

    struct process_profile *after_reset = add_process(profile, 1, "ruby");
    after_reset->started_at++;
    timeline_inherit(after_reset, earlier);
    ck_assert_uint_eq(after_reset->timeline->len, 0);
}

static bool has_line(const struct timeline_point *point, int line)
{
    for (guint i = 0; i < point->sites->len; i++) {
        if (SITE(point, i)->line == line)
            return true;
    }
    return false;
}

START_TEST(a_site_that_grows_or_leads_in_bytes_is_kept_beside_many_flat_ones)
{
    SCOPED(profile) profile = profile_create();
    SCOPED(site_history) history = site_history_create();
    struct process_profile *process = add_process(profile, 1, "ruby");
    process->has_survivors = process->has_retained_bytes = true;
    for (int line = 0; line < 200; line++)
        add_row(process, "a.rb", line, "A", 0, 1000, line < 2 ? 1 : 1000);
    struct profile_row *rows = (void *)process->rows->data;
    for (int line = 0; line < 200; line++)
        rows[line].survivor_bytes = rows[line].retained_bytes = line == 1 ? 1 << 30 : 40000;
    for (uint64_t second = 1; second <= 4; second++) {
        rows[0].survivor_bytes = rows[0].retained_bytes = 40 * second;
        process->duration = process->retained_at = SECONDS(second);
        timeline_extend(process, 4096, 100, second < 4 ? history : NULL);
        ck_assert(has_line(POINT(process, second - 1), 1));
        ck_assert(has_line(POINT(process, second - 1), 0) == (second > 1));
    }
}

START_TEST(weeks_of_rss_stay_small_and_keep_a_short_spike)
{
    /* No file can be made there, so the log is only in memory. */
    g_setenv("MEMPROF_HOME", "/dev/null", TRUE);
    SCOPED(rss_log) log = rss_log_create(1);
    const uint64_t step = MILLISECONDS(100), spike = SECONDS(5000) + step;
    for (uint64_t at = step; at < SECONDS(14 * 86400); at += at < 2 * spike ? step : 100 * step)
        rss_log_add(log, (struct rss_point){at, at == spike ? 1010000 : 1000000 + at / step % 997});

    const GArray *points = rss_log_points(log);
    ck_assert_uint_le(points->len, MAX_RSS_POINTS);
    unsigned spikes = 0;
    for (guint i = 1; i < points->len; i++) {
        const struct rss_point *point = &g_array_index(points, struct rss_point, i);
        spikes += point->at == spike && point->rss_bytes == 1010000;
        ck_assert_uint_gt(point->at, point[-1].at);
        ck_assert_uint_lt(point->at - point[-1].at, SECONDS(86400) / 4);
    }
    ck_assert_uint_eq(spikes, 1);
}

START_TEST(rss_has_a_point_a_second_only_while_it_changes)
{
    g_setenv("MEMPROF_HOME", "/dev/null", TRUE);
    SCOPED(rss_log) log = rss_log_create(1);
    for (uint64_t tick = 1; tick <= 400; tick++)
        rss_log_add(log, (struct rss_point){tick * MILLISECONDS(50), 1000000 + MIN(tick, 200)});

    const GArray *points = rss_log_points(log);
    const struct rss_point *all = (const void *)points->data;
    for (guint i = 1; i < points->len; i++)
        ck_assert_uint_le(all[i].at - all[i - 1].at, SECONDS(1));
    ck_assert_uint_eq(all[points->len - 1].rss_bytes, 1000200);
    ck_assert_uint_le(all[points->len - 1].at, SECONDS(11));
}

Suite *test_suite(void)
{
    TCase *tests = tcase_create("points");
    tcase_set_timeout(tests, 30);
    tcase_add_test(tests, a_long_recording_keeps_few_points_evenly_spread);
    tcase_add_test(tests, a_point_has_the_totals_and_the_largest_sites);
    tcase_add_test(tests, a_count_that_is_not_newer_adds_no_point);
    tcase_add_test(tests, points_are_inherited_by_name_until_a_reset);
    tcase_add_test(tests, a_site_that_grows_or_leads_in_bytes_is_kept_beside_many_flat_ones);
    tcase_add_test(tests, weeks_of_rss_stay_small_and_keep_a_short_spike);
    tcase_add_test(tests, rss_has_a_point_a_second_only_while_it_changes);
    Suite *suite = suite_create("timeline");
    suite_add_tcase(suite, tests);
    return suite;
}
