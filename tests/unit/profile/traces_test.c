#include "profile/profile_file.h"
#include "profile/trace_remarks.h"
#include "profile_fixtures.h"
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

static void add_wide_process(struct profile *profile, const char *prefix, int columns, int rows)
{
    struct trace_table *table = traces_table(add_process(profile, 1, "ruby")->traces, "fd", "");
    for (int i = 0; i < columns; i++) {
        g_autofree char *name = g_strdup_printf("%s%d", prefix, i);
        trace_table_column(table, name, TRACE_COUNT, false);
    }
    for (int i = 0; i < rows; i++) {
        g_autofree char *label = g_strdup_printf("%s%d", prefix, i);
        trace_table_row(table, label);
    }
}

static struct error *decode_again(const struct profile *profile)
{
    g_autoptr(GBytes) bytes = profile_encode(profile);
    SCOPED(profile) loaded = NULL;
    return profile_decode(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), &loaded);
}

START_TEST(a_sum_cannot_outgrow_its_file)
{
    SCOPED(profile) alike = profile_create();
    for (int i = 0; i < 10; i++)
        add_wide_process(alike, "a", 40, 3000);
    ASSERT_OK(decode_again(alike));

    SCOPED(profile) wide = profile_create();
    add_wide_process(wide, "a", 1000, 1);
    add_wide_process(wide, "b", 1000, 1);
    ASSERT_FAILS(decode_again(wide), "more tracer tables or columns");

    SCOPED(profile) crossed = profile_create();
    add_wide_process(crossed, "a", 1000, 1);
    add_wide_process(crossed, "b", 1, 5000);
    ASSERT_FAILS(decode_again(crossed), "too unlike");
}

START_TEST(sites_have_a_file_and_a_line)
{
    SCOPED(traces) traces = traces_create();
    struct trace_table *sites = traces_table(traces, "malloc", "sites");
    const struct trace_row *row = trace_table_row(sites, "C:/a.rb:12");
    ck_assert_str_eq(row->file, "C:/a.rb");
    ck_assert_int_eq(row->line, 12);
    row = trace_table_row(sites, "<internal:io>");
    ck_assert_str_eq(row->file, "<internal:io>");
    ck_assert_int_eq(row->line, 0);
    ck_assert_ptr_null(trace_table_row(traces_table(traces, "fd", "files"), "10.0.0.1:80")->file);
    ck_assert_str_eq(traces_table(traces, "newer", "hosts")->kind->label_key, "name");
}

START_TEST(optional_columns_apply_only_where_they_mean_something)
{
    SCOPED(traces) traces = traces_create();
    struct trace_table *table = traces_table(traces, "fd", "");
    int requested = trace_table_column(table, "requested", TRACE_BYTES, false);
    struct trace_row *row = trace_table_row(table, "read");
    ck_assert(trace_column_applies(table, row, "calls"));
    ck_assert(!trace_column_applies(table, row, "requested"));
    ck_assert(!trace_column_applies(table, row, "actual"));
    trace_row_set(row, requested, 10);
    ck_assert(trace_column_applies(table, row, "actual"));
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("traces");
    TCase *tests = tcase_create("traces");
    tcase_add_test(tests, sums_match_rows_and_columns_by_name);
    tcase_add_test(tests, differences_are_signed_and_sorted_by_magnitude);
    tcase_add_test(tests, tables_survive_the_file);
    tcase_add_test(tests, remarks_survive_the_file_and_a_sum);
    tcase_add_test(tests, a_sum_cannot_outgrow_its_file);
    tcase_add_test(tests, sites_have_a_file_and_a_line);
    tcase_add_test(tests, optional_columns_apply_only_where_they_mean_something);
    suite_add_tcase(suite, tests);
    return suite;
}
