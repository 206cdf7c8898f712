/* Bytes, survivors, the peak and how a process ended, in each form of the report. */
#include "profile_fixtures.h"
#include "readback.h"
#include "unit.h"

#define USUAL ((struct report_options){0})
#define WITH(...) ((struct report_options){__VA_ARGS__})

static struct profile *profile;
static struct process_profile *process;

static void create_profile(void)
{
    profile = profile_create();
    process = add_process(profile, 7, "ruby");
    give_bytes(process);
}

static void destroy_profile(void)
{
    profile_destroy(profile);
}

static struct profile_row *add_bytes(int32_t line, uint32_t stack, uint64_t objects, uint64_t bytes)
{
    add_row(process, "a.rb", line, "A", stack, objects, 0);
    last_row(process)->allocated_bytes = bytes;
    return last_row(process);
}

static void assert_lacks(struct report_options options, const char *part)
{
    g_autofree char *text = report_as_string(profile, options);
    ck_assert_msg(!strstr(text, part), "did not want:\n%s\nin:\n%s", part, text);
}

START_TEST(figures_that_an_older_profile_lacks_are_null)
{
    SCOPED(profile) old = sample_profile();
    assert_shows(old, WITH(.format = FORMAT_YAML),
                 "retained: 340, retained_bytes: null, allocated_bytes: null, survivors: null, "
                 "survivor_bytes: null, peak_bytes: null}");
    assert_member(old, USUAL, "peak", "null");
    ASSERT_FAILS(report_check(old, &WITH(.sort = SORT_PEAK)), "no bytes at the peak to sort by");
}

START_TEST(each_row_is_scaled_by_its_own_weighting)
{
    process->sample = 10;
    process->stacks = 100;
    uint32_t small = add_call(process, 0, "small", "a.rb", 1);
    uint32_t large = add_call(process, 0, "large", "a.rb", 1);
    add_bytes(1, 0, 9, 360);
    add_bytes(1, small, 1, 40);
    add_bytes(1, large, 1, 1000000)->weighting = WEIGHTING_EXACT;
    add_bytes(1, 0, 0, 5000)->weighting = WEIGHTING_EXACT;
    add_bytes(1, small, 0, 6000)->weighting = WEIGHTING_STACKS_ONLY;
    assert_shows(profile, WITH(.format = FORMAT_YAML),
                 "allocated: 101, retained: 0, retained_bytes: 0, allocated_bytes: 1009000,");
    assert_shows(profile, WITH(.format = FORMAT_YAML, .by = BY_APP),
                 "allocated: 101, retained: 0, retained_bytes: 0, allocated_bytes: 1010000,");
    /* A flame graph has the site's total, and the large allocation keeps its own stack. */
    g_autofree char *folded =
        report_as_string(profile, WITH(.format = FORMAT_FOLDED, .sort = SORT_ALLOCATED_BYTES));
    ck_assert_str_eq(folded, "large (a.rb);A at a.rb:1 1000000\nsmall (a.rb);A at a.rb:1 9000\n");
}

START_TEST(text_leads_with_the_peak_and_data_keeps_its_order)
{
    uint32_t stack = add_call(process, 0, "Job#perform", "/app/job.rb", 4);
    for (int depth = 0; depth < 8; depth++)
        stack = add_call(process, stack, "Gem#call", "/gems/x-1.0/lib/x.rb", 1);
    add_bytes(1, 0, 1000, 40000);
    add_bytes(2, stack, 6, 286 << 20)->peak_bytes = 286 << 20;
    process->peak.garbage_bytes = 143 << 20;
    assert_shows(
        profile, USUAL,
        "Peak       286.0 MiB retained at 25.0 s, when RSS was 300.0 MiB; at least 143.0 MiB "
        "(50.0%) was garbage that awaited a GC\nAllocated  286.0 MiB in 1,006 objects");
    assert_shows(profile, USUAL, "  286.0 MiB  100.0%  A      a.rb:2\n    Gem#call");
    assert_shows(profile, USUAL, "    ...\n    Job#perform  /app/job.rb:4\n");
    assert_shows(profile, USUAL,
                 "ALLOCATED  OBJECTS  RETAINED  SURVIVORS       PEAK  CLASS  SITE\n"
                 "286.0 MiB        6       0 B        0 B  286.0 MiB  A      a.rb:2\n");
    assert_shows(profile, WITH(.format = FORMAT_YAML), "sites:\n- {file: \"a.rb\", line: 1,");
    assert_member(profile, USUAL, "peak",
                  "{seconds:25.0,rss_bytes:314572800,bytes:299892736,garbage_bytes:149946368}");
}

START_TEST(a_row_that_leads_in_bytes_is_never_left_out)
{
    for (int line = 1; line <= 40; line++)
        add_bytes(line, 0, 100, 4000);
    add_bytes(41, 0, 3, 1 << 20);
    add_bytes(42, 0, 2, 80)->retained_bytes = 80;
    add_bytes(43, 0, 1, 40)->peak_bytes = 40;
    struct report_options options = {.sort_given = true, .top = 1};
    assert_shows(profile, options, "a.rb:41\n");
    assert_shows(profile, options, "a.rb:42\n");
    assert_shows(
        profile, options,
        "a.rb:43\n\nThe last 3 rows are added since they lead in bytes.\n39 more rows left out");
}

START_TEST(stacks_that_cover_little_are_pointed_out)
{
    process->stacks = 256;
    add_bytes(1, add_call(process, 0, "churn", "a.rb", 1), 1, 40);
    add_bytes(1, 0, 255, 10200);
    assert_lacks(WITH(.by = BY_APP), "stand for only");
    add_bytes(2, 0, 1, 0)->retained_bytes = 4 << 20;
    assert_shows(profile, WITH(.by = BY_APP), "stand for only 0.0% of the retained bytes");
    assert_shows(profile, WITH(.by = BY_STACK, .format = FORMAT_JSON), "stand for only 0.0%");
    assert_lacks(USUAL, "stand for only");
}

START_TEST(a_kill_is_said_plainly_and_so_is_a_checkpoint)
{
    add_bytes(1, 0, 1, 40);
    process->state = STATE_EXITED;
    process->ended_by = ENDED_BY_EXIT;
    assert_lacks(USUAL, "Ended");
    assert_lacks(USUAL, "checkpoint");
    process->ended_by = ENDED_BY_SIGNAL;
    process->signal = 9;
    process->retained_at = SECONDS(55);
    assert_shows(profile, USUAL, "Ended      by signal 9 (Killed) at 60.0 s\n");
    assert_shows(profile, USUAL, "this is only the last checkpoint, 5.0 s before the end\n");
    process->ended_by = ENDED_BY_OOM_KILL;
    assert_shows(profile, USUAL,
                 "for lack of memory (an OOM kill) at 60.0 s, after its RSS reached 300.0 MiB");
    assert_shows(profile, WITH(.format = FORMAT_YAML), "ended_by: \"oom_kill\", signal: 9}");

    SCOPED(profile) cluster = full_sample_profile();
    assert_shows(cluster, USUAL, "Ended      4250 puma: cluster worker 0: killed by the kernel");
}

static void add_held_site(const char *file, uint64_t survivor_bytes, uint64_t garbage_bytes)
{
    add_point_site(process, file, 1, "A", 1);
    struct timeline_point *point =
        &g_array_index(process->timeline, struct timeline_point, process->timeline->len - 1);
    struct timeline_site *site =
        &g_array_index(point->sites, struct timeline_site, point->sites->len - 1);
    point->survivor_bytes += site->survivor_bytes = survivor_bytes;
    point->retained_bytes += site->retained_bytes = survivor_bytes + garbage_bytes;
}

START_TEST(garbage_is_not_growth_and_a_slow_leak_comes_first)
{
    for (uint64_t second = 0; second <= 50; second += 5) {
        add_point(process, SECONDS(second), 1 << 20, 9, 0, 0);
        for (char name[] = "cache0.rb"; name[5] < '8'; name[5]++)
            add_held_site(name, MIN(second, 10) << 20, 0);
        add_held_site("churn.rb", 0, second << 24);
        add_held_site("leak.rb", second * 50, 0);
        add_held_site("noise.rb", second, 0);
    }
    assert_shows(profile, USUAL, "survivor bytes\n    0 B      500 B");
    assert_lacks(USUAL, "noise.rb");
    assert_shows(profile, WITH(.format = FORMAT_HTML), "A at leak.rb:1");
    assert_lacks(USUAL, "churn.rb");
    assert_lacks(WITH(.format = FORMAT_HTML), "churn.rb");
}

START_TEST(the_timeline_has_rss_between_counts)
{
    add_point(process, 0, 100, 9, 0, 0);
    add_point(process, SECONDS(3), 100, 9, 5, 0);
    for (uint64_t tenth = 1; tenth < 30; tenth++)
        g_array_append_vals(process->rss,
                            &(struct rss_point){MILLISECONDS(100) * tenth, tenth == 13 ? 900 : 200},
                            1);
    g_autofree char *yaml = report_as_string(profile, WITH(.format = FORMAT_YAML));
    g_autofree char *timeline = read_back(FORMAT_YAML, yaml, "timeline");
    g_auto(GStrv) points = g_strsplit(timeline, "{seconds:", -1);
    ck_assert_uint_eq(g_strv_length(points), 1 + 5);
    ck_assert(g_str_has_prefix(points[2], "1.0,rss_bytes:200,counted_at:0.0,"));
    ck_assert(g_str_has_prefix(points[3], "1.3,rss_bytes:900,"));
    ck_assert(g_str_has_prefix(points[4], "2.3,"));
    ck_assert(g_str_has_prefix(points[5], "3.0,rss_bytes:100,live_objects"));
}

START_TEST(joining_the_recording_is_no_jump_but_a_birth_is)
{
    for (uint64_t second = 0; second <= 20; second += 10)
        add_point(process, SECONDS(second), 1024, 9, 0, 0);
    struct process_profile *late = add_process(profile, 8, "worker");
    late->started_at += SECONDS(2);
    add_point(late, SECONDS(8), 1024, 9, 0, 0);
    assert_shows(profile, USUAL, "\n2.0 KiB  2.0 KiB  2.0 KiB  RSS\n");
    late->unobserved = MILLISECONDS(5);
    assert_shows(profile, USUAL, "\n1.0 KiB  2.0 KiB  2.0 KiB  RSS\n");
}

START_TEST(native_rows_take_every_grouping)
{
    uint32_t app = add_call(process, 0, "Feed#load", "/app/feed.rb", 3);
    uint32_t gem = add_call(process, app, "Xml::Document.parse", "/gems/xml-1.0/lib/xml.rb", 9);
    add_native_row(process, gem, "xmlParse", 4000, 1000);
    add_native_row(process, gem, "xmlCopy", 2000, 2000);
#define BYTES "allocated_bytes:6000,retained_bytes:3000"
    assert_member(profile, WITH(.native = true, .by = BY_GEM), "native", "[{gem:'xml'," BYTES "}]");
    assert_member(profile, WITH(.native = true, .by = BY_CLASS), "native",
                  "[{class:'Xml::Document'," BYTES "}]");
    assert_member(profile, WITH(.native = true, .by = BY_APP), "native",
                  "[{file:'/app/feed.rb',line:3,class:'Xml::Document'," BYTES "}]");
    assert_shows(profile, WITH(.native = true, .by_given = true, .format = FORMAT_YAML),
                 "  line: 9\n  class: \"Xml::Document\"\n  allocated_bytes: 6000\n"
                 "  retained_bytes: 3000\n  frames:\n  - {method: \"xmlCopy\"");
    assert_shows(profile, WITH(.native = true, .by = BY_FILE),
                 "~5.9 KiB  ~2.9 KiB  xml-1.0/lib/xml.rb\n");
}

Suite *test_suite(void)
{
    TCase *tests = tcase_create("bytes");
    tcase_set_timeout(tests, 30);
    tcase_add_checked_fixture(tests, create_profile, destroy_profile);
    tcase_add_test(tests, figures_that_an_older_profile_lacks_are_null);
    tcase_add_test(tests, each_row_is_scaled_by_its_own_weighting);
    tcase_add_test(tests, text_leads_with_the_peak_and_data_keeps_its_order);
    tcase_add_test(tests, a_row_that_leads_in_bytes_is_never_left_out);
    tcase_add_test(tests, stacks_that_cover_little_are_pointed_out);
    tcase_add_test(tests, a_kill_is_said_plainly_and_so_is_a_checkpoint);
    tcase_add_test(tests, garbage_is_not_growth_and_a_slow_leak_comes_first);
    tcase_add_test(tests, the_timeline_has_rss_between_counts);
    tcase_add_test(tests, joining_the_recording_is_no_jump_but_a_birth_is);
    tcase_add_test(tests, native_rows_take_every_grouping);
    Suite *suite = suite_create("report bytes");
    suite_add_tcase(suite, tests);
    return suite;
}
