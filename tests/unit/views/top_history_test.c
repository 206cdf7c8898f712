#include <math.h>

#include "profile_fixtures.h"
#include "unit.h"
#include "views/top/history.h"

static struct process_profile *next_process(struct profile **profile, uint64_t second)
{
    *profile = profile_create();
    struct process_profile *process = add_process(*profile, 4242, "puma");
    process->duration = SECONDS(second);
    return process;
}

static void read_site(struct history *history, uint64_t second, uint64_t allocated,
                      uint64_t retained)
{
    struct profile *profile;
    add_row(next_process(&profile, second), "/app/a.rb", 1, "String", 0, allocated, retained);
    history_add(history, profile, 0);
}

static struct trend first_trend(const struct history *history, enum measure order)
{
    g_autoptr(GArray) trends = history_trends(history, BY_SITE, order);
    ck_assert_uint_gt(trends->len, 0);
    return g_array_index(trends, struct trend, 0);
}

START_TEST(a_rate_is_of_the_last_two_readings)
{
    SCOPED(history) history = history_create();
    read_site(history, 10, 5000, 0);
    ck_assert(isnan(first_trend(history, MEASURE_RATE).rate));
    ck_assert(isnan(first_trend(history, MEASURE_RATE).growth));
    read_site(history, 11, 9000, 0);
    read_site(history, 15, 9002, 0);
    ck_assert_double_eq(first_trend(history, MEASURE_RATE).rate, 0.5);
    ck_assert_double_eq(history_point(history, 0)->rate, 0.5);
}
END_TEST

START_TEST(growth_sees_a_leak_under_garbage)
{
    SCOPED(history) history = history_create();
    for (uint64_t second = 0; second < 200; second++) {
        struct profile *profile;
        struct process_profile *process = next_process(&profile, second);
        uint64_t garbage = second % 5 * 10000;
        add_row(process, "/app/a.rb", 1, "String", 0, second * 10000, garbage);
        add_row(process, "/app/b.rb", 2, "Array", 0, second * 10007, garbage + second * 7);
        history_add(history, profile, 0);
        if (second < 45)
            continue;
        g_autoptr(GArray) trends = history_trends(history, BY_SITE, MEASURE_GROWTH);
        ck_assert_str_eq(g_array_index(trends, struct trend, 0).group.place->bytes, "/app/b.rb");
        ck_assert_double_eq(g_array_index(trends, struct trend, 0).growth, 7);
        ck_assert_double_eq(g_array_index(trends, struct trend, 1).growth, 0);
        ck_assert_double_eq(history->growth, 7);
        ck_assert_uint_eq(history->growth_span, SECONDS(GROWTH_READINGS - 1));
    }
}
END_TEST

START_TEST(a_reading_without_a_count_is_no_fall_to_zero)
{
    SCOPED(history) history = history_create();
    read_site(history, 1, 100, 100);
    struct profile *profile;
    struct process_profile *process = next_process(&profile, 2);
    add_row(process, "/app/a.rb", 1, "String", 0, 100, 0);
    process->retained_known = false;
    history_add(history, profile, 0);
    ck_assert(isnan(first_trend(history, MEASURE_GROWTH).growth));
    read_site(history, 3, 100, 80);
    ck_assert_double_eq(first_trend(history, MEASURE_GROWTH).growth, -10);
}
END_TEST

START_TEST(a_reset_starts_again_even_if_the_counts_are_higher)
{
    SCOPED(history) history = history_create();
    read_site(history, 1, 100, 100);
    struct profile *profile;
    struct process_profile *process = next_process(&profile, 2);
    process->started_at += SECONDS(1);
    add_row(process, "/app/b.rb", 1, "String", 0, 500, 0);
    history_add(history, profile, 0);
    g_autoptr(GArray) trends = history_trends(history, BY_SITE, MEASURE_RATE);
    ck_assert_uint_eq(trends->len, 1);
    ck_assert(isnan(first_trend(history, MEASURE_RATE).rate));
}
END_TEST

START_TEST(an_exited_worker_retains_nothing)
{
    SCOPED(history) history = history_create();
    struct profile *profile;
    add_row(next_process(&profile, 1), "/app/a.rb", 1, "String", 0, 10, 1);
    struct process_profile *worker = add_process(profile, 4243, "worker");
    add_row(worker, "/app/a.rb", 1, "String", 0, 500, 400);
    worker->state = STATE_EXITED;
    history_add(history, profile, 0);
    ck_assert_uint_eq(first_trend(history, MEASURE_RATE).group.allocated, 510);
    ck_assert_uint_eq(first_trend(history, MEASURE_RATE).group.retained, 1);
}
END_TEST

static void read_with_gc(struct history *history, uint64_t second, int64_t runs)
{
    struct profile *profile;
    struct process_profile *process = next_process(&profile, second);
    add_row(process, "/app/a.rb", 1, "String", 0, second * 100, second * 100);
    struct trace_table *table = traces_table(process->traces, "gc", "");
    int calls = trace_table_column(table, "calls", TRACE_COUNT, false);
    trace_table_count(table, trace_table_row(table, ""), calls, runs);
    history_add(history, profile, 0);
}

START_TEST(growth_with_no_gc_in_it_is_flagged)
{
    SCOPED(history) history = history_create();
    for (uint64_t second = 1; second < 10; second++)
        read_with_gc(history, second, 3);
    ck_assert(history->growth_has_garbage);
    read_with_gc(history, 10, 4);
    ck_assert(!history->growth_has_garbage);
}
END_TEST

START_TEST(growth_is_of_survivors_and_bytes_come_first)
{
    SCOPED(history) history = history_create();
    for (uint64_t second = 1; second < 10; second++) {
        struct profile *profile;
        struct process_profile *process = next_process(&profile, second);
        give_bytes(process);
        add_row(process, "/app/churn.rb", 1, "String", 0, second * 9000, second * 9000);
        last_row(process)->allocated_bytes = last_row(process)->retained_bytes = second * 360000;
        add_row(process, "/app/large.rb", 1, "String", 0, second, second);
        struct profile_row *large = last_row(process);
        large->allocated_bytes = large->retained_bytes = large->survivor_bytes = second << 20;
        history_add(history, profile, 0);
    }
    ck_assert_double_eq(history->growth, 1 << 20);
    ck_assert_double_eq(first_trend(history, MEASURE_GROWTH).growth, 1 << 20);
    ck_assert_double_eq(first_trend(history, MEASURE_BYTE_RATE).byte_rate, 1 << 20);
    ck_assert_str_eq(first_trend(history, MEASURE_RETAINED_BYTES).group.place->bytes,
                     "/app/large.rb");
    ck_assert_str_eq(first_trend(history, MEASURE_RATE).group.place->bytes, "/app/churn.rb");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("top_history");
    TCase *tests = tcase_create("history");
    tcase_add_test(tests, a_rate_is_of_the_last_two_readings);
    tcase_add_test(tests, growth_sees_a_leak_under_garbage);
    tcase_add_test(tests, a_reading_without_a_count_is_no_fall_to_zero);
    tcase_add_test(tests, a_reset_starts_again_even_if_the_counts_are_higher);
    tcase_add_test(tests, an_exited_worker_retains_nothing);
    tcase_add_test(tests, growth_with_no_gc_in_it_is_flagged);
    tcase_add_test(tests, growth_is_of_survivors_and_bytes_come_first);
    suite_add_tcase(suite, tests);
    return suite;
}
