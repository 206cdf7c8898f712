#include "process/room.h"
#include "unit.h"
#include "watch/growth.h"

#define GAIN MEBIBYTES(40)
#define DAY (24 * 3600)

/* Each gives the mebibytes that a process has gained after so many seconds. */
typedef double curve_fn(double seconds);

static double fast_leak(double seconds)
{
    return seconds * 5;
}

static double slow_leak_under_garbage(double seconds)
{
    return seconds / 3600 * 4 + ((int)seconds % 2 ? 60 : 0);
}

static double hourly_leak(double seconds)
{
    return (int)(seconds / 3600) * 15;
}

static double one_step(double seconds)
{
    return seconds > 100 ? 500 : 0;
}

static double spikes(double seconds)
{
    return (int)seconds % 600 < 8 ? 300 : 0;
}

static double warm_up(double seconds)
{
    return 55 * seconds / (seconds + 20);
}

/* The second at which its growth is first seen as lasting, or 0. */
static unsigned first_alarm(curve_fn *curve, uint64_t *rate)
{
    struct growth growth = {0};
    for (unsigned second = 0; second < DAY; second++) {
        uint64_t rss = (uint64_t)((200 + curve(second)) * MEBIBYTES(1));
        growth_add(&growth, (struct rss_point){SECONDS(second + 1), rss}, GAIN);
        *rate = growth_lasting_rate(&growth, GAIN);
        if (*rate)
            return second;
    }
    return 0;
}

START_TEST(a_leak_of_any_speed_is_seen_with_its_rate)
{
    uint64_t rate;
    ck_assert_uint_eq(first_alarm(fast_leak, &rate), 15);
    ck_assert_uint_eq(rate, MEBIBYTES(5));
    ck_assert_uint_eq(first_alarm(slow_leak_under_garbage, &rate) / 3600, 10);
    ck_assert_double_eq_tol((double)rate, MEBIBYTES(4) / 3600.0, 20);
    ck_assert_uint_eq(first_alarm(hourly_leak, &rate) / 3600, 4);
}

START_TEST(steps_spikes_and_warm_up_do_not_last)
{
    uint64_t rate;
    ck_assert_uint_eq(first_alarm(one_step, &rate), 0);
    ck_assert_uint_eq(first_alarm(spikes, &rate), 0);
    ck_assert_uint_eq(first_alarm(warm_up, &rate), 0);
}

Suite *test_suite(void)
{
    TCase *tests = tcase_create("curves");
    tcase_add_test(tests, a_leak_of_any_speed_is_seen_with_its_rate);
    tcase_add_test(tests, steps_spikes_and_warm_up_do_not_last);
    Suite *suite = suite_create("lasting_growth");
    suite_add_tcase(suite, tests);
    return suite;
}
