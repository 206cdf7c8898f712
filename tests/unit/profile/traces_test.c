#include "fixtures.h"
#include "profile/profile_file.h"
#include "profile/trace_remarks.h"
#include "unit.h"

static void count(struct traces *traces, const char *label, const char *column, int64_t value)
{
    struct trace_table *table = traces_table(traces, "fd", "");
    int index = trace_table_column(table, column, TRACE_BYTES, g_str_equal(column, "longest"));
    trace_table_count(table, trace_table_row(table, label), index, value);
}

static int64_t get(struct traces *traces, const char *label, const char *column)
{
    struct trace_table *table = traces_table(traces, "fd", "");
    return trace_row_get(trace_table_row(table, label), trace_table_find_column(table, column));
}

START_TEST(sums_match_rows_and_columns_by_name)
{
    SCOPED(traces) total = traces_create();
    SCOPED(traces) more = traces_create();
    count(total, "read", "calls", 3);
    count(total, "read", "longest", 9);
    count(total, "write", "calls", INT64_MAX);
    count(more, "read", "longest", 7);
    count(more, "read", "calls", 4);
    count(more, "write", "calls", 1);
    count(more, "poll", "actual", 5);
    traces_add(total, more);
    ck_assert_int_eq(get(total, "read", "calls"), 7);
    ck_assert_int_eq(get(total, "read", "longest"), 9);
    ck_assert_int_eq(get(total, "write", "calls"), INT64_MAX);
    ck_assert_int_eq(get(total, "poll", "actual"), 5);
}

START_TEST(differences_are_signed_and_sorted_by_magnitude)
{
    SCOPED(traces) after = traces_create();
    SCOPED(traces) before = traces_create();
    count(after, "read", "calls", 3);
    count(before, "write", "calls", 8);
    traces_subtract(after, before);
    g_autoptr(GPtrArray) rows = trace_table_sorted(traces_find(after, "fd", ""), 0);
    ck_assert_int_eq(trace_row_get(rows->pdata[0], 0), -8);
    ck_assert_int_eq(trace_row_get(rows->pdata[1], 0), 3);
}

START_TEST(tables_survive_the_file)
{
    SCOPED(profile) saved = profile_create();
    struct traces *traces = add_process(saved, 1, "ruby")->traces;
    count(traces, "\xff\n", "calls", -2);
    count(traces, "read", "longest", 9);
    g_autoptr(GBytes) bytes = profile_encode(saved);
    SCOPED(profile) loaded = NULL;
    ASSERT_OK(profile_decode(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), &loaded));
    traces = ((struct process_profile *)loaded->processes->pdata[0])->traces;
    ck_assert_int_eq(get(traces, "\xff\n", "calls"), -2);
    count(traces, "read", "longest", 1);
    ck_assert_int_eq(get(traces, "read", "longest"), 9);
}

START_TEST(remarks_survive_the_file_and_a_sum)
{
    SCOPED(profile) saved = profile_create();
    traces_remark(add_process(saved, 1, "ruby")->traces, "fd", TRACE_NOTES, "it was quiet");
    g_autoptr(GBytes) bytes = profile_encode(saved);
    SCOPED(profile) loaded = NULL;
    ASSERT_OK(profile_decode(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), &loaded));
    SCOPED(traces) sum = traces_of_profile(loaded);
    const GPtrArray *rows = traces_find(sum, "fd", TRACE_NOTES)->rows;
    ck_assert_uint_eq(rows->len, 1);
    ck_assert_str_eq(((const struct trace_row *)rows->pdata[0])->label, "it was quiet");
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("traces");
    TCase *tests = tcase_create("traces");
    tcase_add_test(tests, sums_match_rows_and_columns_by_name);
    tcase_add_test(tests, differences_are_signed_and_sorted_by_magnitude);
    tcase_add_test(tests, tables_survive_the_file);
    tcase_add_test(tests, remarks_survive_the_file_and_a_sum);
    suite_add_tcase(suite, tests);
    return suite;
}
