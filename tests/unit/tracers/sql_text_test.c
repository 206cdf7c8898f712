#include "unit.h"

#include "agent/tracers/sql_text.h"

static char *normalised(enum sql_dialect dialect, const char *sql, uint64_t size)
{
    char out[MAX_LABEL_LENGTH];
    return g_strndup(out, sql_normalise(dialect, sql, size, out));
}

static const struct {
    enum sql_dialect dialect;
    const char *sql;
    const char *expected;
} cases[] = {
    {SQL_SQLITE, "  SELECT\n\t1 ,2.5e-3, .5, 0xFF, x'ab'  ", "SELECT ? ,?, ?, ?, ?"},
    {SQL_SQLITE, "SELECT t1.c2, \"a 1\", [b 'x'] FROM t1",
     "SELECT t1.c2, \"a 1\", [b 'x'] FROM t1"},
    {SQL_SQLITE, "a = -1 AND b - 1 < c-2", "a = ? AND b - ? < c-?"},
    {SQL_SQLITE, "a = 'it''s' AND b = 'c:\\' AND c = ?2 AND d = :d1",
     "a = ? AND b = ? AND c = ?2 AND d = :d1"},
    {SQL_SQLITE, "a IN (1, 'b', ?) OR b in(2) OR c IN (1, d)",
     "a IN (?) OR b in(?) OR c IN (?, d)"},
    {SQL_SQLITE, "a IN (SELECT 1, 2) OR min(1, 2)", "a IN (SELECT ?, ?) OR min(?, ?)"},
    {SQL_SQLITE, "VALUES (1, 'a'), (2, 'b'), (3, 'c')", "VALUES (?, ?)"},
    {SQL_SQLITE, "SELECT f(1), f(2), (3)", "SELECT f(?), f(?), (?)"},
    {SQL_SQLITE, "SELECT/* it's */a -- isn't\nFROM t", "SELECT a FROM t"},
    {SQL_SQLITE, "SELECT 'never closed", "SELECT ?"},
    {SQL_MYSQL, "SELECT `a'1`, \"b\", 'c\\'d', _binary'e' # f", "SELECT `a'1`, ?, ?, _binary?"},
    {SQL_MYSQL, "SELECT 1--2", "SELECT ?-?"},
    {SQL_POSTGRES, "SELECT $1, $$a'b$$, $x$ $$ $x$, E'\\'', 'a'::text",
     "SELECT $1, ?, ?, ?, ?::text"},
    {SQL_POSTGRES, "a IN ($1, $2) /* b /* c */ 'd' */ AND e ? 'f'", "a IN (?) AND e ? ?"},
    /* Under a setting that changes what a backslash means. */
    {SQL_MYSQL, "SELECT 'a\\', 'secret' FROM t", "SELECT ?..."},
    {SQL_POSTGRES, "SELECT 'a\\'secret' FROM t", "SELECT ?..."},
};

START_TEST(values_and_comments_are_taken_out)
{
    g_autofree char *measured = normalised(cases[_i].dialect, cases[_i].sql, strlen(cases[_i].sql));
    g_autofree char *unmeasured = normalised(cases[_i].dialect, cases[_i].sql, SQL_UNMEASURED);
    ck_assert_str_eq(measured, cases[_i].expected);
    ck_assert_str_eq(unmeasured, cases[_i].expected);
}

START_TEST(a_string_can_hold_nul_bytes)
{
    static const char sql[] = "SELECT 'a\0b', c";
    g_autofree char *result = normalised(SQL_MYSQL, sql, sizeof(sql) - 1);
    ck_assert_str_eq(result, "SELECT ?, c");
}

START_TEST(only_what_stays_counts_towards_the_limit)
{
    g_autofree char *filler = g_strnfill(100000, 'a');
    g_autofree char *long_value = g_strdup_printf("SELECT '%s' FROM t", filler);
    g_autofree char *whole = normalised(SQL_POSTGRES, long_value, SQL_UNMEASURED);
    ck_assert_str_eq(whole, "SELECT ? FROM t");

    g_autofree char *cut = normalised(SQL_POSTGRES, filler, SQL_UNMEASURED);
    ck_assert(g_str_has_suffix(cut, "aaa...") && strlen(cut) > MAX_LABEL_LENGTH - 10);
}

Suite *test_suite(void)
{
    TCase *tests = tcase_create("statements");
    tcase_add_loop_test(tests, values_and_comments_are_taken_out, 0, G_N_ELEMENTS(cases));
    tcase_add_test(tests, a_string_can_hold_nul_bytes);
    tcase_add_test(tests, only_what_stays_counts_towards_the_limit);
    Suite *suite = suite_create("sql_text");
    suite_add_tcase(suite, tests);
    return suite;
}
