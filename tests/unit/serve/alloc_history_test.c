/* Allocations that only rise, whatever happens to the recorded counts. */
#include "serve/alloc_history.h"
#include "unit.h"

/* Stacks A, B and C, and then the unattributed. A count of 0 means that there is no such row. */
#define STACKS 4
#define COUNTS(...) ((const int64_t[STACKS]){__VA_ARGS__})

static struct name unattributed;

static void add_gains(struct alloc_history *history, uint64_t process, const int64_t *counts,
                      GArray *all)
{
    g_autoptr(GArray) samples = g_array_new(FALSE, FALSE, sizeof(struct pprof_sample));
    for (uint64_t i = 0; i < STACKS; i++) {
        struct pprof_sample sample = {.key = i + 1,
                                      .place = i == STACKS - 1 ? &unattributed : NULL};
        sample.values[SORT_ALLOCATED] = counts[i];
        if (counts[i])
            g_array_append_val(samples, sample);
    }
    alloc_history_take_gains(history, process, samples, &unattributed);
    g_array_append_vals(all, samples->data, samples->len);
}

/* A NULL `second` process has ended. */
static void assert_served(struct alloc_history *history, const int64_t *first,
                          const int64_t *second, const int64_t *expected)
{
    g_autoptr(GArray) samples = g_array_new(FALSE, FALSE, sizeof(struct pprof_sample));
    add_gains(history, 1, first, samples);
    if (second)
        add_gains(history, 2, second, samples);
    pprof_samples_merge(samples);
    alloc_history_accumulate(history, samples);
    alloc_history_advance(history);
    int64_t served[STACKS] = {0};
    for (guint i = 0; i < samples->len; i++) {
        const struct pprof_sample *sample = &g_array_index(samples, struct pprof_sample, i);
        served[sample->key - 1] = sample->values[SORT_ALLOCATED];
    }
    for (size_t i = 0; i < STACKS; i++)
        ck_assert_int_eq(served[i], expected[i]);
}

static struct alloc_history *empty_history(void)
{
    struct alloc_history *history = NULL;
    ASSERT_OK(alloc_history_load(-1, &history));
    return history;
}

START_TEST(a_worker_that_ends_takes_nothing_away)
{
    SCOPED(alloc_history) history = empty_history();
    assert_served(history, COUNTS(10, 5), COUNTS(100, 50), COUNTS(110, 55));
    assert_served(history, COUNTS(13, 5), NULL, COUNTS(113, 55));
    assert_served(history, COUNTS(13, 5), COUNTS(1, 2), COUNTS(114, 57));
}

START_TEST(a_row_that_was_given_up_is_not_counted_again)
{
    SCOPED(alloc_history) history = empty_history();
    assert_served(history, COUNTS(10, 900), NULL, COUNTS(10, 900));
    assert_served(history, COUNTS(15, 0, 0, 902), NULL, COUNTS(15, 0, 0, 2));
    assert_served(history, COUNTS(15, 3, 0, 902), NULL, COUNTS(15, 903, 0, 2));
}

START_TEST(counts_that_move_between_stacks_do_not_raise_the_total)
{
    SCOPED(alloc_history) history = empty_history();
    assert_served(history, COUNTS(100, 10, 10), NULL, COUNTS(100, 10, 10));
    assert_served(history, COUNTS(70, 50, 30), NULL, COUNTS(100, 30, 20));
}

START_TEST(a_reset_lowers_nothing)
{
    SCOPED(alloc_history) history = empty_history();
    assert_served(history, COUNTS(100, 1), NULL, COUNTS(100, 1));
    assert_served(history, COUNTS(2, 3), NULL, COUNTS(100, 1));
    assert_served(history, COUNTS(4, 3), NULL, COUNTS(102, 1));
}

START_TEST(a_process_that_was_not_read_once_is_not_new_afterwards)
{
    SCOPED(alloc_history) history = empty_history();
    assert_served(history, COUNTS(1), COUNTS(100), COUNTS(101));
    alloc_history_keep(history, 2);
    assert_served(history, COUNTS(1), NULL, COUNTS(101));
    assert_served(history, COUNTS(1), COUNTS(105), COUNTS(106));
}

Suite *test_suite(void)
{
    TCase *tests = tcase_create("alloc_history");
    tcase_add_test(tests, a_worker_that_ends_takes_nothing_away);
    tcase_add_test(tests, a_row_that_was_given_up_is_not_counted_again);
    tcase_add_test(tests, counts_that_move_between_stacks_do_not_raise_the_total);
    tcase_add_test(tests, a_reset_lowers_nothing);
    tcase_add_test(tests, a_process_that_was_not_read_once_is_not_new_afterwards);
    Suite *suite = suite_create("alloc_history");
    suite_add_tcase(suite, tests);
    return suite;
}
