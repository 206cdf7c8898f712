#include "base/clock.h"
#include "unit.h"
#include "watch/evidence.h"
#include "watch/spike.h"

#define RSS_RATE 1000 /* bytes a second */
#define HOUR 3600

static void add_holder(struct leaks *leaks, const char *name, int64_t rate, enum leak_trend trend)
{
    leaks_add_row(leaks,
                  (struct leak){.holder = name, .owner = name, .bytes_per_hour = rate * HOUR});
    g_array_index(leaks->rows, struct leak, leaks->significant++).trend = trend;
}

static char *joined(GPtrArray *keys)
{
    GString *text = g_string_new(NULL);
    for (guint i = 0; i < keys->len; i++)
        g_string_append_printf(text, "%s;", (char *)keys->pdata[i]);
    return g_string_free(text, FALSE);
}

START_TEST(what_explains_little_or_is_unclear_must_be_seen_twice)
{
    SCOPED(leaks) leaks = leaks_create();
    leaks->duration = SECONDS(20);
    add_holder(leaks, "LARGE", 300, TREND_RISING);
    add_holder(leaks, "BURSTY", 300, TREND_UNCLEAR);
    add_holder(leaks, "SMALL", 100, TREND_RISING);
    add_holder(leaks, "TINY", 10, TREND_RISING);
    struct leak_finding findings[] = {{.kind = FINDING_NATIVE, .bytes = 10000},
                                      {.kind = FINDING_FRAGMENTATION, .bytes = 10000}};
    g_array_append_vals(leaks->findings, findings, G_N_ELEMENTS(findings));

    struct evidence first = evidence_weigh(leaks, RSS_RATE, 7, NULL);
    struct evidence second = evidence_weigh(leaks, RSS_RATE, 7, first.suspects);
    g_autofree char *at_once = joined(first.leaks);
    g_autofree char *confirmed = joined(second.leaks);
    ck_assert_str_eq(at_once, "holder LARGE ;");
    ck_assert_str_eq(confirmed, "holder LARGE ;holder BURSTY ;holder SMALL ;finding 0 7;");
    GPtrArray *all[] = {first.leaks, first.suspects, second.leaks, second.suspects};
    for (size_t i = 0; i < G_N_ELEMENTS(all); i++)
        g_ptr_array_unref(all[i]);
}

START_TEST(only_a_leak_that_is_fast_enough_explains_a_spike)
{
    SCOPED(leaks) leaks = leaks_create();
    struct spike spike = {.base = {.rss_bytes = 300 << 20},
                          .top = {.at = SECONDS(10), .rss_bytes = 600 << 20}};
    add_holder(leaks, "CACHE", 10000, TREND_RISING);
    ck_assert(!spike_is_leak(&spike, leaks));
    add_holder(leaks, "LOG", 20 << 20, TREND_RISING);
    ck_assert(spike_is_leak(&spike, leaks));
    spike.has_fallen = true;
    ck_assert(!spike_is_leak(&spike, leaks));
}

Suite *test_suite(void)
{
    TCase *tests = tcase_create("weighing");
    tcase_add_test(tests, what_explains_little_or_is_unclear_must_be_seen_twice);
    tcase_add_test(tests, only_a_leak_that_is_fast_enough_explains_a_spike);
    Suite *suite = suite_create("evidence");
    suite_add_tcase(suite, tests);
    return suite;
}
