/* What a report says of the check against Ruby's count, and of all that it could not see. */
#include "profile/combine.h"
#include "profile/profile_file.h"
#include "profile_fixtures.h"
#include "readback.h"
#include "unit.h"

#define SAME "the same as Ruby's own count"

static struct process_profile *add_busy_process(struct profile *profile, int32_t pid)
{
    struct process_profile *process = add_process(profile, pid, "ruby");
    process->identity = (uint64_t)pid;
    add_row(process, "a.rb", 1, "A", 0, 1000, 2);
    return process;
}

static struct profile *saved_and_loaded(const struct profile *profile)
{
    g_autoptr(GBytes) bytes = profile_encode(profile);
    struct profile *loaded = NULL;
    ASSERT_OK(profile_decode(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), &loaded));
    return loaded;
}

/* Gives the text report with its warnings after it, all by way of a file. */
static char *all_that_is_said(const struct profile *profile)
{
    SCOPED(profile) loaded = saved_and_loaded(profile);
    g_autofree char *text = report_as_string(loaded, (struct report_options){0});
    g_autoptr(GPtrArray) warnings = report_warnings(loaded);
    GString *said = g_string_new(text);
    for (guint i = 0; i < warnings->len; i++)
        g_string_append_printf(said, "warning: %s\n", (const char *)warnings->pdata[i]);
    return g_string_free(said, FALSE);
}

static void assert_says(const struct profile *profile, const char *wanted, const char *unwanted)
{
    g_autofree char *said = all_that_is_said(profile);
    ck_assert_msg(strstr(said, wanted) && !strstr(said, unwanted),
                  "wanted \"%s\" and not \"%s\" in:\n%s", wanted, unwanted, said);
}

START_TEST(the_printed_total_is_what_is_checked)
{
    SCOPED(profile) profile = profile_create();
    struct process_profile *process = add_busy_process(profile, 1);
    assert_says(profile, SAME, "warning");
    process->seen = process->vm_allocated = 1010;
    assert_says(profile, "1,000 objects, but Ruby counted 1,010", SAME);
    assert_says(profile, "warning: memprof missed 10 of the 1,010", SAME);
    process->vm_checked = false;
    assert_says(profile, "warning: memprof lost 10 of the 1,010", SAME);
}

START_TEST(errors_of_two_processes_do_not_cancel)
{
    SCOPED(profile) profile = profile_create();
    add_busy_process(profile, 1)->vm_allocated += 5;
    add_busy_process(profile, 2)->vm_allocated -= 5;
    assert_says(profile, "Ruby counted otherwise in some processes", SAME);
}

START_TEST(an_estimate_must_be_within_chance)
{
    SCOPED(profile) profile = profile_create();
    struct process_profile *process = add_busy_process(profile, 1);
    process->sample = 100;
    process->seen = process->vm_allocated = 110000;
    assert_says(profile, "memprof saw 110,000, " SAME, "warning");
    process->seen = process->vm_allocated = 140000;
    assert_says(profile, "the estimates are too low", SAME);
}

START_TEST(missed_children_are_counted_once_each)
{
    SCOPED(profile) profile = profile_create();
    add_busy_process(profile, 1)->missed_children = 1;
    assert_says(profile, "warning: memprof missed 1 child ", SAME);

    struct process_profile *missing = process_profile_create_missing();
    missing->is_child = true;
    missing->unobserved = 5;
    g_ptr_array_add(profile->processes, missing);
    assert_says(profile, "warning: memprof missed 2 children ", "unobserved until");

    SCOPED(profile) other = profile_create();
    add_busy_process(other, 1)->missed_children = 1;
    add_busy_process(other, 2)->missed_children = 3;
    g_autoptr(GArray) repeated = g_array_new(FALSE, FALSE, sizeof(int32_t));
    profile_merge(profile, other, repeated);
    assert_says(profile, "2,000 objects; 5 children missed\n", SAME);
}

START_TEST(only_children_in_a_cluster_count_as_unobserved)
{
    SCOPED(profile) profile = profile_create();
    struct process_profile *first = add_busy_process(profile, 1);
    first->is_child = true;
    first->unobserved = 5;
    assert_says(profile, SAME, "warning");
    add_busy_process(profile, 2)->unobserved = 5;
    add_busy_process(profile, 3)->is_child = true;
    assert_says(profile, "warning: 1 child ran unobserved", SAME);
}

START_TEST(a_check_that_could_not_run_has_its_reason)
{
    SCOPED(profile) profile = profile_create();
    struct process_profile *process = add_process(profile, 1, "ruby");
    process->vm_checked = false;
    process->unchecked_reason = UNCHECKED_RACTORS;
    assert_says(profile, "not checked", "warning");
    add_row(process, "a.rb", 1, "A", 0, 1, 0);
    assert_says(profile, "because that count is not exact once several Ractors", SAME);
    process->unchecked_reason = 99;
    assert_says(profile, "the profile does not say why", SAME);
}

START_TEST(full_tables_are_blamed_on_the_limit_that_held)
{
    SCOPED(profile) profile = profile_create();
    struct process_profile *process = add_busy_process(profile, 1);
    process->dropped = process->untracked = 1;
    add_row(process, "a.rb", 1, "A", add_call(process, 0, UNATTRIBUTED, "", 0), 1, 0);
    process->table_limit = 8 << 20;
    assert_says(profile, "tables were full at 8.0 MiB, leaving 1 object", "memory limit");
    process->limited_by_room = true;
    assert_says(profile, "full at 8.0 MiB, all the room that the process's memory limit left",
                "--max-memory");
}

START_TEST(a_worker_that_died_uncounted_leaves_the_others_their_counts)
{
    SCOPED(profile) profile = profile_create();
    add_busy_process(profile, 1);
    struct process_profile *dead = add_busy_process(profile, 2);
    dead->state = STATE_EXITED;
    dead->retained_known = false;
    ASSERT_OK(report_check(profile, &(struct report_options){.sort = SORT_RETAINED}));
    assert_says(profile, "Retained   2 objects", "not counted");
    assert_says(profile, "warning: pid 2: retained objects could not be counted", "pid 1");
}

Suite *test_suite(void)
{
    TCase *tests = tcase_create("coverage");
    tcase_set_timeout(tests, 30);
    tcase_add_test(tests, the_printed_total_is_what_is_checked);
    tcase_add_test(tests, errors_of_two_processes_do_not_cancel);
    tcase_add_test(tests, an_estimate_must_be_within_chance);
    tcase_add_test(tests, missed_children_are_counted_once_each);
    tcase_add_test(tests, only_children_in_a_cluster_count_as_unobserved);
    tcase_add_test(tests, a_check_that_could_not_run_has_its_reason);
    tcase_add_test(tests, full_tables_are_blamed_on_the_limit_that_held);
    tcase_add_test(tests, a_worker_that_died_uncounted_leaves_the_others_their_counts);
    Suite *suite = suite_create("report coverage");
    suite_add_tcase(suite, tests);
    return suite;
}
