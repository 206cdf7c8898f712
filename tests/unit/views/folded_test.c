/* How counts are shared out among stacks, as the plainest of the viewers' formats shows it. */
#include <stdlib.h>

#include "analysis/samples.h"
#include "analysis/totals.h"
#include "profile_fixtures.h"
#include "readback.h"
#include "unit.h"

static void assert_folded(const struct profile *profile, struct report_options options,
                          const char *expected)
{
    options.format = FORMAT_FOLDED;
    g_autofree char *text = report_as_string(profile, options);
    ck_assert_str_eq(text, expected);
}

static void assert_caveat(const struct profile *profile, struct report_options options,
                          const char *words)
{
    g_autofree char *caveat = report_caveat(profile, &options);
    ck_assert_msg(caveat && strstr(caveat, words), "wanted \"%s\", got: %s", words, caveat);
}

/* A#one and A#two call one line, and were sampled there twice and once. */
static struct profile *sampled_profile(void)
{
    struct profile *profile = profile_create();
    struct process_profile *process = add_process(profile, 7, "ruby");
    process->stacks = 256;
    uint32_t one = add_call(process, add_call(process, 0, "A#one", "a.rb", 1), "A#make", "a.rb", 9);
    uint32_t two = add_call(process, add_call(process, 0, "A#two", "a.rb", 2), "A#make", "a.rb", 9);
    add_row(process, "a.rb", 9, "String", 0, 997, 99);
    add_row(process, "a.rb", 9, "String", one, 2, 0);
    add_row(process, "a.rb", 9, "String", two, 1, 1);
    add_row(process, "a.rb", 9, "Array", one, 1, 0);
    add_row(process, "a.rb", 9, "Array", 0, 40, 5);
    add_row(process, "b.rb", 3, "Hash", 0, 7, 0);
    return profile;
}

START_TEST(a_sites_count_is_shared_among_its_stacks)
{
    SCOPED(profile) profile = sampled_profile();
    assert_folded(profile, (struct report_options){0},
                  "(no stack taken);Hash at b.rb:3 7\n"
                  "A#one;A#make;Array at a.rb:9 41\n"
                  "A#one;A#make;String at a.rb:9 666\n"
                  "A#two;A#make;String at a.rb:9 334\n");
    assert_caveat(profile, (struct report_options){.format = FORMAT_FOLDED}, "is estimated");
}

START_TEST(survivors_go_only_to_stacks_that_were_seen_to_have_some)
{
    SCOPED(profile) profile = sampled_profile();
    assert_folded(profile, (struct report_options){.sort = SORT_RETAINED},
                  "(no stack taken);Array at a.rb:9 5\n"
                  "A#two;A#make;String at a.rb:9 100\n");
}

START_TEST(top_keeps_the_heaviest_and_says_so)
{
    SCOPED(profile) profile = sampled_profile();
    assert_folded(profile, (struct report_options){.top = 1},
                  "A#one;A#make;String at a.rb:9 666\n");
    assert_caveat(profile, (struct report_options){.format = FORMAT_PPROF, .top = 1}, "--top");
}

START_TEST(lines_and_processes_are_joined_and_names_stay_apart)
{
    SCOPED(profile) profile = profile_create();
    for (int pid = 1; pid <= 2; pid++) {
        struct process_profile *process = add_process(profile, pid, "ruby");
        process->sample = process->stacks = pid == 1 ? 1 : 10;
        uint32_t top = add_call(process, 0, "<top (required)>", "/gems/x-1.0/lib/x.rb", pid);
        add_row(process, "a;b\n.rb", 1, "A\xff", add_call(process, top, "A#;", "a.rb", 1), 3, 0);
        process->dropped = 2;
    }
    assert_folded(profile, (struct report_options){0},
                  "(unattributed) 22\n"
                  "<top (required)> (x-1.0/lib/x.rb);A#\\x3B;A\\xFF at a\\x3Bb\\x0A.rb:1 33\n");
}

START_TEST(bytes_and_native_memory_have_their_own_weights)
{
    SCOPED(profile) profile = profile_create();
    struct process_profile *process = add_process(profile, 7, "ruby");
    uint32_t parse = add_call(process, 0, "Xml.parse", "a.rb", 1);
    add_row(process, "a.rb", 1, "Xml", parse, 3, 2);
    g_array_index(process->rows, struct profile_row, 0).retained_bytes = 80;
    process->after_gc = true;
    add_native_row(process, parse, "xmlParse", 5000, 700);
    assert_folded(profile, (struct report_options){.sort = SORT_BYTES},
                  "Xml.parse;Xml at a.rb:1 80\n");
    assert_folded(profile, (struct report_options){.native = true}, "Xml.parse;xmlParse 5000\n");
    assert_folded(profile, (struct report_options){.native = true, .sort = SORT_RETAINED},
                  "Xml.parse;xmlParse 700\n");
}

START_TEST(the_deepest_stack_is_written_whole)
{
    SCOPED(profile) profile = profile_create();
    struct process_profile *process = add_process(profile, 7, "ruby");
    uint32_t node = 0;
    for (int i = 0; i < PROFILE_MAX_STACK_DEPTH; i++)
        node = add_call(process, node, "A#b", "a.rb", 1);
    add_row(process, "c.rb", 1, "A", node, 1, 1);
    struct report_options options = {.format = FORMAT_HTML};
    for (; options.format < FORMAT_FOLDED; options.format++)
        free(report_as_string(profile, options));
    g_autofree char *text = report_as_string(profile, options);
    ck_assert_uint_eq(strlen(text), PROFILE_MAX_STACK_DEPTH * 4 + strlen("A at c.rb:1 1\n"));
}

START_TEST(any_shares_add_up_to_the_totals)
{
    g_autoptr(GRand) random = g_rand_new_with_seed((guint32)_i);
    SCOPED(profile) profile = profile_create();
    struct process_profile *process = add_process(profile, 7, "ruby");
    process->sample = (uint32_t)g_rand_int_range(random, 1, 4);
    for (int i = 0; i < 300; i++) {
        uint32_t stack = i % 3 ? add_call(process, 0, "A#b", "a.rb", i) : 0;
        uint64_t allocated = (uint64_t)g_rand_int_range(random, 1, stack ? 5 : 1 << 30) << (_i * 4);
        add_row(process, "a.rb", g_rand_int_range(random, 0, 40), "A", stack, allocated,
                allocated / (uint64_t)g_rand_int_range(random, 1, 9));
    }
    SCOPED(catalog) catalog = catalog_create(profile);
    g_autoptr(GArray) samples = samples_collect(profile, catalog);
    struct totals left = totals_of_profile(profile);
    for (guint i = 0; i < samples->len; i++) {
        left.allocated -= g_array_index(samples, struct group, i).allocated;
        left.retained -= g_array_index(samples, struct group, i).retained;
    }
    ck_assert_uint_eq(left.allocated, 0);
    ck_assert_uint_eq(left.retained, 0);
}

START_TEST(an_empty_file_comes_with_a_reason)
{
    SCOPED(profile) profile = profile_create();
    struct process_profile *process = add_process(profile, 7, "ruby");
    assert_folded(profile, (struct report_options){0}, "");
    assert_caveat(profile, (struct report_options){.format = FORMAT_FOLDED}, "Give it some work");
    add_row(process, "a.rb", 1, "A", 0, 1, 0);
    assert_caveat(profile, (struct report_options){.format = FORMAT_STATS}, "has been freed");
}

/* Each pair of a method and a file has a label, so long names would multiply a file's size. */
START_TEST(a_label_does_not_grow_with_its_path)
{
    SCOPED(profile) profile = profile_create();
    struct process_profile *process = add_process(profile, 1, "ruby");
    g_autofree char *path = g_strnfill(100000, 'p');
    add_row(process, "a.rb", 1, "A", add_call(process, 0, "work", path, 1), 1, 0);
    g_autofree char *text =
        report_as_string(profile, (struct report_options){.format = FORMAT_FOLDED});
    ck_assert_ptr_nonnull(strstr(text, "work (ppp"));
    ck_assert_uint_lt(strlen(text), 1000);
}

Suite *test_suite(void)
{
    TCase *tests = tcase_create("folded");
    tcase_set_timeout(tests, 30);
    tcase_add_test(tests, a_sites_count_is_shared_among_its_stacks);
    tcase_add_test(tests, survivors_go_only_to_stacks_that_were_seen_to_have_some);
    tcase_add_test(tests, top_keeps_the_heaviest_and_says_so);
    tcase_add_test(tests, lines_and_processes_are_joined_and_names_stay_apart);
    tcase_add_test(tests, bytes_and_native_memory_have_their_own_weights);
    tcase_add_test(tests, the_deepest_stack_is_written_whole);
    tcase_add_loop_test(tests, any_shares_add_up_to_the_totals, 0, 7);
    tcase_add_test(tests, an_empty_file_comes_with_a_reason);
    tcase_add_test(tests, a_label_does_not_grow_with_its_path);
    Suite *suite = suite_create("folded");
    suite_add_tcase(suite, tests);
    return suite;
}
