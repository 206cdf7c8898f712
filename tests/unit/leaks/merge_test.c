#include "leaks/merge.h"
#include "unit.h"

static struct leaks *worker_with(const struct leak_site *sites, guint count)
{
    struct leaks *leaks = leaks_create();
    leaks_add_row(leaks, (struct leak){.holder = "CACHE", .significant = true});
    g_array_append_vals(g_array_index(leaks->rows, struct leak, 0).sites, sites, count);
    return leaks;
}

START_TEST(the_sites_of_a_merged_row_have_the_most_objects_first)
{
    static const struct leak_site few[] = {
        {.file = "app.rb", .line = 1, .class_name = "String", .retained = 5}};
    static const struct leak_site many[] = {
        {.file = "app.rb", .line = 2, .class_name = "String", .retained = 900},
        {.file = "app.rb", .line = 1, .class_name = "String", .retained = 7}};
    SCOPED(leaks) total = worker_with(few, G_N_ELEMENTS(few));
    leaks_merge(total, worker_with(many, G_N_ELEMENTS(many)));

    ck_assert_uint_eq(total->rows->len, 1);
    const GArray *sites = g_array_index(total->rows, struct leak, 0).sites;
    ck_assert_uint_eq(sites->len, 2);
    ck_assert_uint_eq(g_array_index(sites, struct leak_site, 0).retained, 900);
    ck_assert_uint_eq(g_array_index(sites, struct leak_site, 1).retained, 12);
}
END_TEST

Suite *test_suite(void)
{
    TCase *tests = tcase_create("merge");
    tcase_add_test(tests, the_sites_of_a_merged_row_have_the_most_objects_first);
    Suite *suite = suite_create("merge");
    suite_add_tcase(suite, tests);
    return suite;
}
