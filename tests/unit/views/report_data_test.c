/* The figures and keys of the YAML and JSON reports. */
#include "profile_fixtures.h"
#include "readback.h"
#include "unit.h"

#define RACK "'/var/lib/gems/3.4.0/gems/rack-3.1.8/lib/rack/utils.rb'"
#define BY(grouping) ((struct report_options){.by = (grouping)})
#define USUAL BY(BY_SITE)

START_TEST(one_process_has_exactly_the_promised_keys)
{
    SCOPED(profile) profile = profile_create();
    struct process_profile *process = add_process(profile, 7, "yes");
    process->pause = 1400000;
    process->agent_bytes = 4096;
    add_row(process, "a.rb", 1, "String", 0, 9, 2);
    assert_member(profile, USUAL, NULL,
                  "{memprof:1,process:{pid:7,command:'yes',ruby:'3.4.8',state:'attached',"
                  "title:'yes',ended_by:null,signal:null},"
                  "recording:{started_at:'2026-01-31T09:30:00Z',seconds:60.0,sample:1,stacks:1,"
                  "layout:'dwarf',agent_bytes:4096,pause_ms:1.4,dropped:0},"
                  "objects:{allocated:9,vm_allocated:9,retained:2,retained_at:60.0},peak:null,"
                  "sites:[{file:'a.rb',line:1,class:'String',allocated:9,retained:2}]}");
}

START_TEST(processes_are_added_up)
{
    SCOPED(profile) profile = sample_profile();
    ((struct process_profile *)profile->processes->pdata[0])->unobserved = 1500000;
    assert_member(profile, USUAL, "recording",
                  "{started_at:'2026-01-31T09:30:00Z',seconds:61.2,sample:1,stacks:256,"
                  "layout:'dwarf',agent_bytes:6291456,pause_ms:2.5,unobserved_ms:1.5,dropped:50,"
                  "unobserved_children:1}");
    assert_member(profile, USUAL, "objects",
                  "{allocated:126050,vm_allocated:126100,retained:356,retained_at:61.1}");
    assert_member(profile, USUAL, "processes",
                  "[{pid:4242,command:'puma',state:'detached',seconds:61.2,unobserved_ms:1.5,"
                  "allocated:120000,retained:310,title:'puma',ended_by:null,signal:null},"
                  "{pid:4250,command:'puma: worker \\xFF',state:'exited',seconds:35.0,"
                  "unobserved_ms:12.0,allocated:6050,retained:46,"
                  "title:'puma: worker \\xFF',ended_by:null,signal:null}]");
    assert_member(
        profile, USUAL, "sites",
        "[{file:'/app/cache.rb',line:12,class:'String',allocated:95000,retained:340},"
        "{file:" RACK ",line:40,class:'Array',allocated:29990,retained:10},"
        "{file:'/app/caf\\xE9.rb',line:-1,class:'Caf\u00e9',allocated:996,retained:0},"
        "{file:'(unattributed)',line:0,class:'(unattributed)',allocated:50,retained:5},"
        "{file:'(no Ruby frame)',line:0,class:'(imemo callcache)',allocated:10,retained:0},"
        "{file:'/usr/lib/ruby/3.4.0/set.rb',line:511,class:'Hash',allocated:4,retained:1}]");
}

START_TEST(groupings_without_stacks_are_exact)
{
    SCOPED(profile) profile = sample_profile();
    assert_member(profile, BY(BY_GEM), "estimated", "absent");
    assert_member(profile, BY(BY_GEM), "gems",
                  "[{gem:'(app)',allocated:95996,retained:340},"
                  "{gem:'rack',allocated:29990,retained:10},"
                  "{gem:'(unattributed)',allocated:50,retained:5},"
                  "{gem:'(no Ruby frame)',allocated:10,retained:0},"
                  "{gem:'(stdlib)',allocated:4,retained:1}]");
    assert_member(profile, (struct report_options){.by = BY_CLASS, .sort = SORT_RETAINED, .top = 3},
                  "classes",
                  "[{class:'String',allocated:95000,retained:340},"
                  "{class:'Array',allocated:29990,retained:10},"
                  "{class:'(unattributed)',allocated:50,retained:5}]");
    assert_member(profile, (struct report_options){.by = BY_FILE, .top = 1}, "files",
                  "[{file:'/app/cache.rb',allocated:95000,retained:340}]");
}

START_TEST(groupings_with_stacks_are_scaled)
{
    SCOPED(profile) profile = sample_profile();
    assert_member(profile, BY(BY_APP), "estimated", "true");
    assert_member(profile, BY(BY_APP), "sites",
                  "[{file:'/app/cache.rb',line:12,class:'String',allocated:89600,retained:512},"
                  "{file:'/app/server.rb',line:3,class:'Array',allocated:29952,retained:0},"
                  "{file:'(no app frame)',line:0,class:'Hash',allocated:1024,retained:256}]");
    assert_member(profile, (struct report_options){.by = BY_STACK, .sort = SORT_RETAINED, .top = 2},
                  "stacks",
                  "[{class:'String',allocated:89600,retained:512,frames:["
                  "{method:'Cache#store',file:'/app/cache.rb',line:12},"
                  "{method:'<main>',file:'/app/server.rb',line:3}]},"
                  "{class:'Hash',allocated:1024,retained:256,frames:["
                  "{method:'Set#add',file:'/usr/lib/ruby/3.4.0/set.rb',line:511},"
                  "{method:'(truncated)',file:'',line:0}]}]");
}

START_TEST(equal_stacks_merge_whatever_their_indexes)
{
    SCOPED(profile) profile = profile_create();
    for (int i = 0; i < 2; i++) {
        struct process_profile *process = add_process(profile, i, "ruby");
        for (int j = 0; j < 2; j++) {
            uint32_t caller = add_call(process, 0, i == j ? "y" : "x", "a.rb", 1);
            add_row(process, "a.rb", 2, "A", add_call(process, caller, "f", "a.rb", 2), 3, 1);
        }
    }
    assert_member(profile, BY(BY_STACK), "estimated", "absent");
    assert_member(profile, BY(BY_STACK), "stacks",
                  "[{class:'A',allocated:6,retained:2,frames:["
                  "{method:'f',file:'a.rb',line:2},{method:'x',file:'a.rb',line:1}]},"
                  "{class:'A',allocated:6,retained:2,frames:["
                  "{method:'f',file:'a.rb',line:2},{method:'y',file:'a.rb',line:1}]}]");
}

START_TEST(ties_go_by_the_other_count_and_then_by_name)
{
    SCOPED(profile) profile = profile_create();
    struct process_profile *process = add_process(profile, 1, "ruby");
    add_row(process, "b", 1, "A", 0, 5, 0);
    add_row(process, "a", 10, "A", 0, 5, 0);
    add_row(process, "a", 9, "B", 0, 5, 0);
    add_row(process, "a", 9, "A", 0, 5, 0);
    add_row(process, "z", 1, "A", 0, 5, 1);
    add_row(process, "none", 1, "A", 0, 0, 0);
    assert_member(profile, USUAL, "sites",
                  "[{file:'z',line:1,class:'A',allocated:5,retained:1},"
                  "{file:'a',line:9,class:'A',allocated:5,retained:0},"
                  "{file:'a',line:9,class:'B',allocated:5,retained:0},"
                  "{file:'a',line:10,class:'A',allocated:5,retained:0},"
                  "{file:'b',line:1,class:'A',allocated:5,retained:0}]");
}

START_TEST(sampling_scales_everything)
{
    SCOPED(profile) profile = profile_create();
    struct process_profile *process = add_process(profile, 1, "ruby");
    process->sample = process->stacks = 100;
    process->dropped = 2;
    process->dropped_retained = 1;
    add_row(process, "a.rb", 1, "A", add_call(process, 0, "f", "a.rb", 1), 7, 3);
    add_point(process, SECONDS(1), 4096, 50, 9, 4);
    add_point_site(process, "a.rb", 1, "A", 3);
    assert_member(profile, USUAL, "estimated", "true");
    assert_member(profile, USUAL, "objects",
                  "{allocated:900,vm_allocated:700,retained:400,retained_at:60.0}");
    assert_member(profile, BY(BY_CLASS), "classes",
                  "[{class:'A',allocated:700,retained:300},"
                  "{class:'(unattributed)',allocated:200,retained:100}]");
    assert_member(profile, BY(BY_APP), "sites",
                  "[{file:'a.rb',line:1,class:'A',allocated:700,retained:300}]");
    assert_member(profile, USUAL, "timeline",
                  "[{seconds:1.0,rss_bytes:4096,live_objects:50,allocated:900,retained:400,"
                  "sites:[{file:'a.rb',line:1,class:'A',retained:300}]}]");
}

START_TEST(huge_counts_saturate)
{
    SCOPED(profile) profile = profile_create();
    struct process_profile *process = add_process(profile, 1, "ruby");
    process->sample = 2;
    add_row(process, "a.rb", 1, "A", 0, UINT64_MAX / 2 + 1, UINT64_MAX / 2);
    add_row(process, "a.rb", 1, "A", 0, 1, 1);
    assert_member(profile, BY(BY_CLASS), "classes",
                  "[{class:'A',allocated:18446744073709551615,retained:18446744073709551615}]");
}

START_TEST(unknown_counts_are_null_unless_the_process_was_idle)
{
    SCOPED(profile) profile = profile_create();
    struct process_profile *idle = add_process(profile, 1, "ruby");
    idle->vm_checked = idle->retained_known = false;
    idle->retained_at = 0;
    assert_member(profile, USUAL, "objects",
                  "{allocated:0,vm_allocated:null,retained:null,retained_at:null}");
    assert_member(profile, USUAL, "warnings", "absent");

    add_row(add_process(profile, 2, "ruby"), "a.rb", 1, "A", 0, 5, 2);
    assert_member(profile, USUAL, "objects",
                  "{allocated:5,vm_allocated:5,retained:2,retained_at:60.0}");

    add_row(idle, "a.rb", 1, "A", 0, 1, 0);
    assert_member(profile, USUAL, "objects",
                  "{allocated:6,vm_allocated:null,retained:null,retained_at:null}");
    assert_member(profile, BY(BY_CLASS), "classes", "[{class:'A',allocated:6,retained:null}]");
    assert_member(profile, USUAL, "warnings",
                  "['pid 1: the counts were not checked against Ruby's own count, because it could "
                  "not be read; "
                  "the profile does not say why',"
                  "'pid 1: retained objects could not be counted, so only allocations are shown']");
}

START_TEST(timelines_add_up_by_wall_clock_until_a_process_ends)
{
    SCOPED(profile) profile = profile_create();
    struct process_profile *master = add_process(profile, 1, "ruby");
    add_point(master, SECONDS(10), 100, 10, 1, 1);
    add_point_site(master, "a.rb", 1, "A", 1);
    add_point(master, SECONDS(40), 200, 20, 2, 2);
    struct process_profile *worker = add_process(profile, 2, "ruby");
    worker->started_at += SECONDS(15);
    worker->duration = SECONDS(10);
    worker->state = STATE_EXITED;
    add_point(worker, SECONDS(5), 1000, 300, 50, 7);
    add_point_site(worker, "a.rb", 1, "A", 7);
    assert_member(profile, USUAL, "timeline",
                  "[{seconds:10.0,rss_bytes:100,live_objects:10,allocated:1,retained:1,"
                  "sites:[{file:'a.rb',line:1,class:'A',retained:1}]},"
                  "{seconds:20.0,rss_bytes:1100,live_objects:310,allocated:51,retained:8,"
                  "sites:[{file:'a.rb',line:1,class:'A',retained:8}]},"
                  "{seconds:40.0,rss_bytes:200,live_objects:20,allocated:52,retained:2,sites:[]}]");
}

START_TEST(summed_timeline_is_bounded_and_ends_with_every_detached_process)
{
    SCOPED(profile) profile = profile_create();
    for (int i = 0; i < 10; i++) {
        struct process_profile *process = add_process(profile, i, "ruby");
        process->state = STATE_DETACHED;
        process->started_at += MILLISECONDS(i);
        for (int second = 1; second <= 60; second++)
            add_point(process, SECONDS(second), 1, 0, 0, 0);
    }
    g_autofree char *yaml =
        report_as_string(profile, (struct report_options){.format = FORMAT_YAML});
    g_autofree char *timeline = read_back(FORMAT_YAML, yaml, "timeline");
    g_auto(GStrv) points = g_strsplit(timeline, "{", -1);
    ck_assert_uint_eq(g_strv_length(points) - 1, 256);
    ck_assert(g_str_has_prefix(points[256], "seconds:60.009,rss_bytes:10,"));
}

START_TEST(warnings_say_what_is_missing)
{
    SCOPED(profile) sample = sample_profile();
    assert_member(sample, USUAL, "warnings",
                  "['pid 4250: the recording is incomplete: memprof's keeper process died, so this "
                  "is its last checkpoint, from 35.0 s after the start',"
                  "'pid 4250: memprof missed 50 of the 6,100 allocations that Ruby counted (0.8%), "
                  "so the counts are too low; a missed object may count as retained for the line "
                  "that had its slot before',"
                  "'pid 4250: memprof's tables were full, leaving 50 objects (0.8%) unattributed; "
                  "the totals still count every one; raise --max-memory to see all sites',"
                  "'pid 4250: memprof's tables were full, with no room to follow 7 objects, so the "
                  "retained counts are "
                  "a lower bound; raise --max-memory',"
                  "'1 child ran unobserved until memprof attached, so the counts leave out what "
                  "was allocated before then']");

    SCOPED(profile) profile = profile_create();
    struct process_profile *process = add_process(profile, 1, "ruby");
    add_row(process, "a.rb", 1, "A", 0, 1, 0);
    process->vm_allocated = 0;
    assert_member(profile, USUAL, "warnings",
                  "['memprof saw 1 more allocation than the 0 that Ruby counted, so the counts may "
                  "be too high']");
}

START_TEST(lost_stacks_are_said_and_blamed_on_nothing)
{
    SCOPED(profile) profile = profile_create();
    struct process_profile *process = add_process(profile, 1, "ruby");
    add_row(process, "a.rb", 1, "A", add_call(process, 0, "<main>", "a.rb", 1), 3, 0);
    add_row(process, "a.rb", 1, "A", add_call(process, 0, "(unattributed)", "", 0), 1, 0);
    assert_member(profile, BY(BY_APP), "sites",
                  "[{file:'a.rb',line:1,class:'A',allocated:3,retained:0},"
                  "{file:'(unattributed)',line:0,class:'A',allocated:1,retained:0}]");
    assert_member(profile, USUAL, "warnings",
                  "['memprof's tables were full, with no room for 25.0% of the stacks, which --by "
                  "stack and --by app "
                  "show as unattributed; raise --max-memory, or take fewer with --stacks']");
}

START_TEST(impossible_reports_are_refused)
{
    SCOPED(profile) profile = profile_create();
    ASSERT_FAILS(report_check(profile, &USUAL), "no process");
    struct process_profile *process = add_process(profile, 1, "ruby");
    process->stacks = 0;
    process->retained_known = false;
    ASSERT_OK(report_check(profile, &USUAL));
    ASSERT_FAILS(report_check(profile, &BY(BY_STACK)), "--stacks all");
    ASSERT_FAILS(report_check(profile, &BY(BY_APP)), "--by app needs stacks");
    ASSERT_FAILS(report_check(profile, &(struct report_options){.sort = SORT_RETAINED}),
                 "use --sort allocated");
    struct report_options stats = {.format = FORMAT_STATS};
    ASSERT_FAILS(report_check(profile, &stats), "use --format text");
    stats.by = BY_GEM;
    ASSERT_FAILS(report_check(profile, &stats), "only --by site or --by app");
    add_row(process, "a.rb", 1, "A", 99, 1, 0);
    ASSERT_FAILS(report_write(profile, &USUAL, stdout), "missing stack");
}

Suite *test_suite(void)
{
    TCase *tests = tcase_create("data");
    tcase_set_timeout(tests, 30);
    tcase_add_test(tests, one_process_has_exactly_the_promised_keys);
    tcase_add_test(tests, processes_are_added_up);
    tcase_add_test(tests, groupings_without_stacks_are_exact);
    tcase_add_test(tests, groupings_with_stacks_are_scaled);
    tcase_add_test(tests, equal_stacks_merge_whatever_their_indexes);
    tcase_add_test(tests, ties_go_by_the_other_count_and_then_by_name);
    tcase_add_test(tests, sampling_scales_everything);
    tcase_add_test(tests, huge_counts_saturate);
    tcase_add_test(tests, unknown_counts_are_null_unless_the_process_was_idle);
    tcase_add_test(tests, timelines_add_up_by_wall_clock_until_a_process_ends);
    tcase_add_test(tests, summed_timeline_is_bounded_and_ends_with_every_detached_process);
    tcase_add_test(tests, warnings_say_what_is_missing);
    tcase_add_test(tests, lost_stacks_are_said_and_blamed_on_nothing);
    tcase_add_test(tests, impossible_reports_are_refused);
    Suite *suite = suite_create("report data");
    suite_add_tcase(suite, tests);
    return suite;
}
