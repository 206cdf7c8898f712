/* The text and stats reports. */
#include "profile_fixtures.h"
#include "readback.h"
#include "render/figures.h"
#include "unit.h"

#define USUAL ((struct report_options){0})

START_TEST(table_is_aligned_and_escaped)
{
    SCOPED(profile) profile = profile_create();
    struct process_profile *process = add_process(profile, 7, "a\x1b[2J");
    add_row(process, "/app/a.rb", 12, "String", 0, 1234567890, 1000);
    add_row(process, "b\n.rb", 3, "\u65e5\u672c", 0, 20, 0);
    add_row(process, "", 0, "A\xff", 0, 1, 1);
    g_autofree char *text = report_as_string(profile, USUAL);
    ck_assert_str_eq(text, "Process    7 a\\x1B[2J (Ruby 3.4.8), attached\n"
                           "Recorded   60.0 s from 2026-01-31T09:30:00Z\n"
                           "Allocated  1,234,567,911 objects, the same as Ruby's own count\n"
                           "Retained   1,001 objects at 60.0 s, garbage included\n"
                           "\n"
                           "    ALLOCATED  RETAINED  CLASS   SITE\n"
                           "1,234,567,890     1,000  String  /app/a.rb:12\n"
                           "           20         0  \u65e5\u672c    b\\x0A.rb:3\n"
                           "            1         1  A\\xFF   (no Ruby frame)\n");
}

START_TEST(rows_after_the_thirtieth_are_summed_up)
{
    SCOPED(profile) profile = profile_create();
    struct process_profile *process = add_process(profile, 7, "ruby");
    for (int line = 1; line <= 32; line++)
        add_row(process, "a.rb", line, "A", 0, 10, 1);
    assert_shows(profile, USUAL,
                 "a.rb:30\n\n2 more rows left out, with 20 allocated and 2 retained; --top 32 "
                 "shows all.\n");
    assert_shows(profile, (struct report_options){.top = SIZE_MAX}, "a.rb:32\n");
    assert_shows(profile, (struct report_options){.format = FORMAT_YAML}, "line: 32,");
}

START_TEST(estimates_and_unknown_counts_are_marked)
{
    SCOPED(profile) profile = profile_create();
    struct process_profile *process = add_process(profile, 7, "ruby");
    process->sample = process->stacks = 1000;
    process->retained_known = false;
    add_row(process, "a.rb", 1, "A", 0, 3, 0);
    process->seen = process->vm_allocated = 3100;
    assert_shows(profile, (struct report_options){.by = BY_CLASS},
                 ", sampling 1 allocation in 1,000\n"
                 "Allocated  ~3,000 objects; memprof saw 3,100, the same as Ruby's own count\n"
                 "Retained   not counted\n"
                 "\n"
                 "ALLOCATED  CLASS\n"
                 "   ~3,000  A\n"
                 "\n"
                 "~ marks an estimate, scaled up from 1 allocation in 1,000.\n");
}

START_TEST(processes_and_stacks_are_listed)
{
    SCOPED(profile) profile = sample_profile();
    assert_shows(
        profile, (struct report_options){.by = BY_STACK, .sort = SORT_RETAINED},
        "Allocated  126,050 objects, but Ruby counted 126,100; 1 child ran unobserved at first\n"
        "Retained   at least 356 objects at 61.1 s, garbage included; for 1 process that ended, "
        "only the last checkpoint\n"
        "\n"
        "ALLOCATED  RETAINED   PID     STATE  RECORDED  UNOBSERVED  PROCESS\n"
        "  120,000       310  4242  detached    61.2 s           -  puma\n"
        "    6,050        46  4250    exited    35.0 s       12 ms  puma: worker \\xFF\n"
        "\n"
        "ALLOCATED  RETAINED  CLASS AND STACK, INNERMOST FIRST\n"
        "  ~89,600      ~512  String\n"
        "    Cache#store  /app/cache.rb:12\n"
        "    <main>       /app/server.rb:3\n"
        "\n"
        "   ~1,024      ~256  Hash\n"
        "    Set#add      ruby/3.4.0/set.rb:511\n"
        "    (truncated)\n");
}

START_TEST(empty_report_says_why)
{
    SCOPED(profile) profile = profile_create();
    struct process_profile *process = add_process(profile, 7, "ruby");
    assert_shows(profile, USUAL, "Give it some work");
    process->state = STATE_EXITED;
    assert_shows(profile, USUAL, "allocated no objects while it was recorded");
    process->vm_allocated = 5;
    assert_shows(profile, USUAL, "memprof recorded none of them");
    process->seen = 5;
    process->sample = process->stacks = 1000;
    assert_shows(profile, USUAL, "no allocation was sampled");
    process->sample = 1;
    add_row(process, "a.rb", 1, "A", 0, 5, 0);
    assert_shows(profile, (struct report_options){.by = BY_APP}, "no allocation had its stack");
}

START_TEST(a_cluster_shows_only_sums_of_all_its_processes)
{
    SCOPED(profile) profile = profile_create();
    for (int worker = 0; worker < 3; worker++) {
        struct process_profile *process = add_process(profile, 7 + worker, "ruby");
        process->duration = SECONDS(21);
        for (uint64_t second = 0; second <= 20; second += 10)
            add_point(process, SECONDS(second) + MILLISECONDS(10) * worker, 1024, 9, 0, 0);
    }
    assert_shows(profile, USUAL, "\n3.0 KiB  3.0 KiB  3.0 KiB  RSS\n");
}
END_TEST

START_TEST(slow_leak_shows_beside_larger_warm_up)
{
    SCOPED(profile) profile = profile_create();
    struct process_profile *process = add_process(profile, 7, "ruby");
    for (uint64_t second = 0; second <= 50; second++) {
        uint64_t warm = MIN(second, 20) * 100;
        add_point(process, SECONDS(second), 1024 * (1 + second), 9, 1000 * second,
                  5 * warm + second);
        for (int line = 1; line <= 5; line++)
            add_point_site(process, "warm.rb", line, "A", warm);
        if (second > 10)
            add_point_site(process, "leak.rb", 1, "B", second);
        if (second == 1) {
            g_autofree char *text = report_as_string(profile, USUAL);
            ck_assert_ptr_null(strstr(text, "Over time"));
        }
    }
    assert_shows(profile, USUAL,
                 "Over time\n"
                 "  0.0 s    10.0 s    20.0 s    30.0 s    40.0 s    50.0 s\n"
                 "1.0 KiB  11.0 KiB  21.0 KiB  31.0 KiB  41.0 KiB  51.0 KiB  RSS\n"
                 "      9         9         9         9         9         9  objects in the whole "
                 "heap\n"
                 "      0    10,000    20,000    30,000    40,000    50,000  allocated objects\n"
                 "      0     5,010    10,020    10,030    10,040    10,050  retained objects\n"
                 "      0         -        20        30        40        50    B  leak.rb:1\n"
                 "      0     1,000     2,000     2,000     2,000     2,000    A  warm.rb:1\n"
                 "      0     1,000     2,000     2,000     2,000     2,000    A  warm.rb:2\n"
                 "      0     1,000     2,000     2,000     2,000     2,000    A  warm.rb:3\n");
}

START_TEST(stats_lists_retained_objects)
{
    SCOPED(profile) profile = profile_create();
    struct process_profile *process = add_process(profile, 7, "ruby");
    add_row(process, "freed.rb", 1, "A", 0, 9000, 0);
    add_row(process, "a\n.rb", 2, "B::C", 0, 5000, 3);
    add_row(process, "b.rb", 3, "String", 0, 2000, 1500);
    g_autofree char *text =
        report_as_string(profile, (struct report_options){.format = FORMAT_STATS});
    ck_assert_str_eq(text, "1500 b.rb:3:String\n3 a\\x0A.rb:2:B::C\n");
}

static void assert_figure(struct figure figure, const char *expected)
{
    ck_assert_str_eq(figure.text, expected);
}

START_TEST(figures_have_units)
{
    assert_figure(figure_estimate(UINT64_MAX, true), "~18,446,744,073,709,551,615");
    assert_figure(figure_bytes(1023), "1023 B");
    assert_figure(figure_bytes((1 << 20) - 1), "1.0 MiB");
    assert_figure(figure_bytes(UINT64_MAX), "16.0 EiB");
    assert_figure(figure_duration(SECONDS(125)), "2m 05s");
    assert_figure(figure_duration(SECONDS(7500)), "2h 05m");
    assert_figure(figure_share(1, 100000), "under 0.1%");
}

Suite *test_suite(void)
{
    TCase *tests = tcase_create("text");
    tcase_set_timeout(tests, 30);
    tcase_add_test(tests, table_is_aligned_and_escaped);
    tcase_add_test(tests, rows_after_the_thirtieth_are_summed_up);
    tcase_add_test(tests, estimates_and_unknown_counts_are_marked);
    tcase_add_test(tests, processes_and_stacks_are_listed);
    tcase_add_test(tests, empty_report_says_why);
    tcase_add_test(tests, a_cluster_shows_only_sums_of_all_its_processes);
    tcase_add_test(tests, slow_leak_shows_beside_larger_warm_up);
    tcase_add_test(tests, stats_lists_retained_objects);
    tcase_add_test(tests, figures_have_units);
    Suite *suite = suite_create("report text");
    suite_add_tcase(suite, tests);
    return suite;
}
