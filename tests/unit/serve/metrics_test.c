/* The labels of /metrics, and the bound on its series. */
#include "base/clock.h"
#include "serve/metrics.h"
#include "unit.h"

#define NOW SECONDS(100000)

static char *scrape(struct series_table *table, const struct served_process *processes, guint count,
                    uint64_t now)
{
    g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(*processes));
    g_autoptr(GArray) none = g_array_new(FALSE, FALSE, sizeof(struct served_count));
    g_array_append_vals(all, processes, count);
    return metrics_text(&(struct served_state){all, none, none}, table, now);
}

static void assert_line(const char *text, const char *line)
{
    g_autofree char *whole = g_strdup_printf("\n%s\n", line);
    ck_assert_msg(strstr(text, whole), "no line %s in:\n%.3000s", line, text);
}

/* Adds the series of a page, none of which may be on it twice. */
static void note_series(GHashTable *seen, const char *text)
{
    g_autoptr(GHashTable) here = g_hash_table_new(g_str_hash, g_str_equal);
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    for (char **line = lines; **line; line++) {
        if (**line == '#')
            continue;
        *strrchr(*line, ' ') = '\0';
        if (!g_hash_table_add(here, *line))
            ck_abort_msg("%s is there twice", *line);
        g_hash_table_add(seen, g_strdup(*line));
    }
}

static GHashTable *set_create(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

static struct leaks *leaks_of(const char *const *holders)
{
    struct leaks *leaks = leaks_create();
    for (; *holders; holders++, leaks->significant++)
        leaks_add_row(leaks,
                      (struct leak){.holder = *holders, .bytes = 100, .bytes_per_hour = 5400});
    return leaks;
}

START_TEST(a_new_worker_takes_the_labels_of_the_one_that_ended)
{
    SCOPED(series_table) table = series_table_create();
    g_autoptr(GHashTable) seen = set_create();
    struct served_process workers[] = {{.title = "puma: cluster worker 0: 7 [app]"},
                                       {.pid = 8, .title = "puma: cluster worker 1: 7 [app]"}};
    guint first_count = 0;
    for (int pid = 100; pid < 400; pid++) {
        workers[0].pid = pid;
        g_autofree char *text = scrape(table, workers, 2, NOW + SECONDS(pid));
        note_series(seen, text);
        first_count = first_count ? first_count : g_hash_table_size(seen);
        assert_line(text,
                    "memprof_process_id{process=\"puma: cluster worker N: N [app]\",slot=\"1\"} 8");
    }
    ck_assert_uint_eq(g_hash_table_size(seen), first_count);
}

START_TEST(a_title_is_followed_only_while_the_process_boots)
{
    SCOPED(series_table) table = series_table_create();
    struct served_process process = {.pid = 5, .started = NOW, .title = "ruby3.1 bin/jobs"};
    g_autofree char *booting = scrape(table, &process, 1, NOW + SECONDS(1));
    assert_line(booting, "memprof_process_id{process=\"ruby3.1 bin/jobs\",slot=\"0\"} 5");
    process.title = "sidekiq 6.4.1 [2 of 5 busy]";
    g_free(scrape(table, &process, 1, NOW + SECONDS(20)));
    process.title = "sidekiq 6.4.1 [0 of 5 busy] quiet";
    g_autofree char *later = scrape(table, &process, 1, NOW + SECONDS(200));
    assert_line(later, "memprof_process_id{process=\"sidekiq N [N of N busy]\",slot=\"0\"} 5");
}

START_TEST(endless_titles_end_in_one_label_until_old_ones_expire)
{
    SCOPED(series_table) table = series_table_create();
    g_autoptr(GHashTable) seen = set_create();
    for (int pid = 1; pid <= 3 * MAX_NAMED_PROCESSES; pid++) {
        g_autofree char *title = g_strdup_printf("job%d", pid);
        g_autofree char *text =
            scrape(table, &(struct served_process){.pid = pid, .title = title}, 1, NOW);
        const char *line = strstr(text, "\nmemprof_process_id{");
        g_hash_table_add(seen, g_strndup(line, strcspn(line, "}")));
    }
    ck_assert_uint_eq(g_hash_table_size(seen), MAX_NAMED_PROCESSES + 1);
    g_autofree char *text =
        scrape(table, &(struct served_process){.pid = 1, .title = "new"}, 1, NOW + SECONDS(3601));
    assert_line(text, "memprof_process_id{process=\"new\",slot=\"0\"} 1");
}

START_TEST(processes_beyond_the_bound_are_counted)
{
    SCOPED(series_table) table = series_table_create();
    guint count = 2 * MAX_NAMED_PROCESSES + 3;
    g_autofree struct served_process *processes = g_new(struct served_process, count);
    for (guint i = 0; i < count; i++)
        processes[i] = (struct served_process){.pid = (pid_t)i + 1, .title = "ruby"};
    g_autofree char *text = scrape(table, processes, count, NOW);
    g_autoptr(GHashTable) seen = set_create();
    note_series(seen, text);
    assert_line(text, "memprof_unlabelled_processes 3");
}

START_TEST(names_stay_text_and_holders_are_added_up)
{
    SCOPED(series_table) table = series_table_create();
    SCOPED(leaks)
    leaks = leaks_of((const char *[]){"A[\"x\"]\\\n\xff", "(other)", "B", "B", "C", "D", "E", "F",
                                      "G", "H", "I", "J", NULL});
    struct served_process process = {
        .pid = 5, .title = "a\"}\nb", .container = "c", .leaks = leaks};
    g_autofree char *text = scrape(table, &process, 1, NOW);
#define LABELS "{container_id=\"c\",process=\"a\\\"}\\\\x0Ab\",slot=\"0\""
    assert_line(text, "memprof_growing" LABELS "} 1");
    assert_line(text,
                "memprof_holder_bytes" LABELS ",holder=\"A[\\\"x\\\"]\\\\\\\\x0A\\\\xFF\"} 100");
    assert_line(text, "memprof_holder_bytes" LABELS ",holder=\"B\"} 200");
    assert_line(text, "memprof_holder_bytes" LABELS ",holder=\"(other)\"} 300");
    assert_line(text, "memprof_holder_growth_bytes_per_second" LABELS ",holder=\"C\"} 1.50");

    process.dismissed.rows = 1 << 2;
    g_autofree char *fewer = scrape(table, &process, 1, NOW);
    assert_line(fewer, "memprof_holder_bytes" LABELS ",holder=\"B\"} 100");
    process.dismissed.rows = UINT64_MAX;
    g_autofree char *none = scrape(table, &process, 1, NOW);
    assert_line(none, "memprof_growing" LABELS "} 0");
    ck_assert_ptr_null(strstr(none, "holder=\""));
}

START_TEST(long_names_that_differ_in_the_middle_are_one_series)
{
    SCOPED(series_table) table = series_table_create();
    g_autofree char *end = g_strnfill(5000, '"');
    g_autofree char *one = g_strconcat(end, "é", end, NULL);
    g_autofree char *two = g_strconcat(end, "ü", end, NULL);
    SCOPED(leaks) leaks = leaks_of((const char *[]){one, two, NULL});
    g_autofree char *text =
        scrape(table, &(struct served_process){.pid = 5, .title = one, .leaks = leaks}, 1, NOW);
    g_autoptr(GHashTable) seen = set_create();
    note_series(seen, text);
    ck_assert(g_utf8_validate(text, -1, NULL));
    ck_assert_uint_lt(strlen(text), 8000);
}

Suite *test_suite(void)
{
    TCase *tests = tcase_create("metrics");
    tcase_set_timeout(tests, 30);
    tcase_add_test(tests, a_new_worker_takes_the_labels_of_the_one_that_ended);
    tcase_add_test(tests, a_title_is_followed_only_while_the_process_boots);
    tcase_add_test(tests, endless_titles_end_in_one_label_until_old_ones_expire);
    tcase_add_test(tests, processes_beyond_the_bound_are_counted);
    tcase_add_test(tests, names_stay_text_and_holders_are_added_up);
    tcase_add_test(tests, long_names_that_differ_in_the_middle_are_one_series);
    Suite *suite = suite_create("metrics");
    suite_add_tcase(suite, tests);
    return suite;
}
