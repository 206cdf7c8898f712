#include <string.h>

#include "profile_fixtures.h"
#include "unit.h"
#include "views/watch/incident.h"

START_TEST(a_rate_from_the_stores_alone_is_said_to_be_low)
{
    SCOPED(profile) profile = profile_create();
    g_ptr_array_add(profile->processes, process_profile_create());
    SCOPED(leaks) leaks = leaks_create();
    leaks->pid = 1;
    leaks_add_row(leaks, (struct leak){.holder = "ROWS",
                                       .class_name = "Array",
                                       .bytes = 8,
                                       .bytes_per_hour = 1024,
                                       .significant = true});
    leak_at(leaks, 0)->trend = TREND_RISING;
    leaks_rank(leaks);
    struct incident incident = {.reason = INCIDENT_DEATH, .profile = profile, .leaks = leaks};

    g_autofree char *compared = incident_summary(&incident);
    ck_assert(g_str_has_suffix(compared, "grows by 1.0 KiB an hour, and keeps rising."));
    leaks->lacks_snapshot = true;
    g_autofree char *uncompared = incident_summary(&incident);
    ck_assert_ptr_nonnull(strstr(uncompared, "keeps rising. With no second snapshot"));
}
END_TEST

START_TEST(recorded_objects_come_before_an_uncertain_cause)
{
    SCOPED(profile) profile = profile_create();
    struct process_profile *process = add_process(profile, 7, "ruby");
    give_bytes(process);
    add_row(process, "job.rb", 7, "String", 0, 1, 1);
    struct profile_row *row = last_row(process);
    SCOPED(leaks) leaks = leaks_create();
    struct leak_finding finding = {.kind = FINDING_NATIVE,
                                   .bytes = 100 << 20,
                                   .text = "It is not known.",
                                   .frames = g_array_new(FALSE, FALSE, sizeof(struct leak_frame))};
    g_array_append_val(leaks->findings, finding);
    struct incident incident = {.reason = INCIDENT_DEATH, .profile = profile, .leaks = leaks};

    row->retained_bytes = row->peak_bytes = 190 << 20;
    g_autofree char *explained = incident_summary(&incident);
    ck_assert_msg(strstr(explained, "job.rb:7") && !strstr(explained, "not known"), "%s",
                  explained);
    row->retained_bytes = row->peak_bytes = 2 << 20;
    g_autofree char *unexplained = incident_summary(&incident);
    ck_assert_ptr_nonnull(strstr(unexplained, "not known"));
}
END_TEST

START_TEST(growth_that_was_never_compared_is_not_blamed_on_c)
{
    SCOPED(profile) profile = profile_create();
    add_process(profile, 7, "ruby");
    SCOPED(leaks) leaks = leaks_create();
    struct incident incident = {.reason = INCIDENT_GROWTH, .profile = profile, .leaks = leaks};

    g_autofree char *compared = incident_summary(&incident);
    ck_assert_ptr_nonnull(strstr(compared, "a leak in C"));
    leaks->lacks_snapshot = true;
    g_autofree char *uncompared = incident_summary(&incident);
    ck_assert_ptr_null(strstr(uncompared, "a leak in C"));
    ck_assert_ptr_nonnull(strstr(uncompared, "no snapshot to compare"));
}
END_TEST

START_TEST(an_old_count_is_not_said_to_be_from_the_end)
{
    SCOPED(profile) profile = profile_create();
    struct process_profile *process = add_process(profile, 7, "ruby");
    give_bytes(process);
    add_row(process, "job.rb", 7, "String", 0, 1, 1);
    last_row(process)->retained_bytes = last_row(process)->peak_bytes = 190 << 20;
    process->duration = process->retained_at = process->peak.at = SECONDS(100);
    struct incident incident = {.reason = INCIDENT_DEATH, .profile = profile};

    g_autofree char *fresh = incident_summary(&incident);
    ck_assert_ptr_nonnull(strstr(fresh, "at the end"));
    process->duration = SECONDS(3000);
    g_autofree char *old = incident_summary(&incident);
    ck_assert_ptr_nonnull(strstr(old, "at the last count"));
}
END_TEST

Suite *test_suite(void)
{
    TCase *tests = tcase_create("incident");
    tcase_add_test(tests, a_rate_from_the_stores_alone_is_said_to_be_low);
    tcase_add_test(tests, recorded_objects_come_before_an_uncertain_cause);
    tcase_add_test(tests, growth_that_was_never_compared_is_not_blamed_on_c);
    tcase_add_test(tests, an_old_count_is_not_said_to_be_from_the_end);
    Suite *suite = suite_create("incident");
    suite_add_tcase(suite, tests);
    return suite;
}
