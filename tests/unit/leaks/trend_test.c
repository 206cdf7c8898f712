#include <math.h>

#include "base/clock.h"
#include "leaks/trend.h"
#include "unit.h"

#define POLLS 300
#define POLL_SECONDS 0.2

static double steady_leak(double second)
{
    return second * 40;
}

static double one_a_second(double second)
{
    return floor(second);
}

static double every_quarter_minute(double second)
{
    return floor((second + 5) / 15) * 100;
}

static double queue_falling_behind(double second)
{
    return second * 10 + fmod(second, 4) * 30;
}

static double leak_after_warm_up(double second)
{
    return MIN(second, 5) * 1000 + second * 20;
}

static double cache_that_fills(double second)
{
    return MIN(second, 40) * 50;
}

static double cache_of_random_keys(double second)
{
    return 5000 * (1 - exp(-second / 20));
}

static double cache_that_expires(double second)
{
    return MIN(second, 8) * 100 + 20 * sin(second * 3) + second / 10;
}

static double leak_with_jitter(double second)
{
    return second * 20 + 90 * sin(second * 5);
}

static double loaded_once(double second)
{
    return second > 3 ? 800 : 0;
}

static double drained_queue(double second)
{
    return fmod(second, 7) * 100;
}

static double dropped_batch(double second)
{
    return fmod(second, 45) * 100;
}

static double one_late_step(double second)
{
    return second > 50 ? 800 : 0;
}

static const struct {
    double (*length)(double second);
    enum leak_trend trend;
} shapes[] = {
    {steady_leak, TREND_RISING},
    {one_a_second, TREND_RISING},
    {every_quarter_minute, TREND_RISING},
    {queue_falling_behind, TREND_RISING},
    {leak_after_warm_up, TREND_RISING},
    {cache_that_fills, TREND_LEVELLED},
    {cache_of_random_keys, TREND_LEVELLED},
    {loaded_once, TREND_LEVELLED},
    {drained_queue, TREND_CYCLIC},
    {dropped_batch, TREND_CYCLIC},
    {cache_that_expires, TREND_LEVELLED},
    {leak_with_jitter, TREND_RISING},
    {one_late_step, TREND_UNCLEAR},
};

static struct trend_verdict judge(double (*length)(double), double idle_from)
{
    struct trend_point points[POLLS + 1];
    for (int i = 0; i <= POLLS; i++) {
        double second = MIN(i * POLL_SECONDS, idle_from);
        points[i] = (struct trend_point){.at = (uint64_t)(i * POLL_SECONDS * SECONDS(1)),
                                         .work = (uint64_t)(second * 1000),
                                         .size = (int64_t)length(second)};
    }
    return trend_of_lengths(points, G_N_ELEMENTS(points));
}

START_TEST(lengths_give_the_trend)
{
    ck_assert_str_eq(leak_trend_name(judge(shapes[_i].length, INFINITY).trend),
                     leak_trend_name(shapes[_i].trend));
}
END_TEST

START_TEST(a_leak_does_not_level_off_because_the_load_ends)
{
    ck_assert_int_eq(judge(steady_leak, 20).trend, TREND_UNCLEAR);
    ck_assert_int_eq(judge(steady_leak, 50).trend, TREND_RISING);
}
END_TEST

START_TEST(only_even_growth_is_linear)
{
    ck_assert(judge(one_a_second, INFINITY).is_linear);
    ck_assert(!judge(leak_after_warm_up, INFINITY).is_linear);
}
END_TEST

static const struct {
    int64_t sizes[3];
    double turnover;
    enum leak_trend trend;
} stages[] = {
    {{1000, 2000, 3000}, 0, TREND_RISING},   {{1000, 2000, 3000}, 1, TREND_CYCLIC},
    {{1000, 1500, 1500}, 0, TREND_LEVELLED}, {{3000, 500, 2500}, 0, TREND_CYCLIC},
    {{0, 0, 3000}, 0, TREND_UNCLEAR},
};

START_TEST(snapshots_give_the_trend)
{
    struct trend_point points[4] = {0};
    for (uint64_t i = 1; i < G_N_ELEMENTS(points); i++)
        points[i] = (struct trend_point){
            .at = SECONDS(20 * i), .work = 1000 * i, .size = stages[_i].sizes[i - 1]};
    ck_assert_int_eq(trend_of_snapshots(points, G_N_ELEMENTS(points), stages[_i].turnover).trend,
                     stages[_i].trend);
}
END_TEST

static const struct {
    enum leak_trend by_lengths;
    enum leak_trend by_snapshots;
    enum leak_renewal renewal;
    enum entry_growth entry_growth;
    enum leak_trend trend;
} weighings[] = {
    {TREND_LEVELLED, TREND_RISING, RENEWAL_NONE, ENTRIES_STEADY, TREND_LEVELLED},
    {TREND_LEVELLED, TREND_UNCLEAR, RENEWAL_NONE, ENTRIES_GROWING, TREND_RISING},
    {TREND_LEVELLED, TREND_UNCLEAR, RENEWAL_NONE, ENTRIES_UNMEASURED, TREND_UNCLEAR},
    {TREND_RISING, TREND_UNCLEAR, RENEWAL_NONE, ENTRIES_UNMEASURED, TREND_RISING},
    {TREND_CYCLIC, TREND_RISING, RENEWAL_NONE, ENTRIES_GROWING, TREND_CYCLIC},
    {TREND_RISING, TREND_CYCLIC, RENEWAL_COPIED, ENTRIES_STEADY, TREND_CYCLIC},
    {TREND_UNCLEAR, TREND_RISING, RENEWAL_COPIED, ENTRIES_STEADY, TREND_RISING},
    {TREND_RISING, TREND_RISING, RENEWAL_BEGUN_ANEW, ENTRIES_GROWING, TREND_CYCLIC},
};

START_TEST(lengths_decide_only_if_they_stand_for_the_holder)
{
    struct trend_evidence evidence = {.by_snapshots.trend = weighings[_i].by_snapshots,
                                      .by_lengths.trend = weighings[_i].by_lengths,
                                      .has_lengths = true,
                                      .entry_growth = weighings[_i].entry_growth,
                                      .renewal = weighings[_i].renewal};
    ck_assert_int_eq(trend_weigh(&evidence).trend, weighings[_i].trend);
}
END_TEST

Suite *test_suite(void)
{
    TCase *tests = tcase_create("trend");
    tcase_add_loop_test(tests, lengths_give_the_trend, 0, G_N_ELEMENTS(shapes));
    tcase_add_test(tests, a_leak_does_not_level_off_because_the_load_ends);
    tcase_add_test(tests, only_even_growth_is_linear);
    tcase_add_loop_test(tests, snapshots_give_the_trend, 0, G_N_ELEMENTS(stages));
    tcase_add_loop_test(tests, lengths_decide_only_if_they_stand_for_the_holder, 0,
                        G_N_ELEMENTS(weighings));
    Suite *suite = suite_create("trend");
    suite_add_tcase(suite, tests);
    return suite;
}
