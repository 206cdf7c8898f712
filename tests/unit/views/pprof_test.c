/* A pprof file within the limits of profile stores, with nothing lost from its totals. */
#include <stdlib.h>

#include "analysis/samples.h"
#include "profile_fixtures.h"
#include "unit.h"
#include "views/report/formats/pprof_profile.h"
#include "views/report/report.h"

/* Stack number N has allocated N objects. */
static struct profile *profile_of(int stacks, int depth, int sites, int classes)
{
    struct profile *profile = profile_create();
    struct process_profile *process = add_process(profile, 7, "ruby");
    uint32_t caller = 0;
    for (int i = 0; i < depth; i++)
        caller = add_call(process, caller, "App#call", "app.rb", i + 1);
    for (int i = 1; i <= stacks; i++) {
        g_autofree char *class_name = g_strdup_printf("Class%d", i % classes);
        add_row(process, "a.rb", 1 + i % sites, class_name,
                add_call(process, caller, "A#make", "b.rb", i), (uint64_t)i, 1);
    }
    return profile;
}

static uint64_t size_of_file(const struct profile *profile, size_t top, GPtrArray *notices)
{
    g_autofree char *gzipped = NULL;
    size_t size;
    FILE *out = open_memstream(&gzipped, &size);
    struct report_options options = {.format = FORMAT_PPROF, .top = top, .notices = notices};
    ASSERT_OK(report_write(profile, &options, out));
    ck_assert_int_eq(fclose(out), 0);
    uint32_t before_compression;
    memcpy(&before_compression, gzipped + size - sizeof(before_compression),
           sizeof(before_compression));
    return before_compression;
}

START_TEST(deep_stacks_are_folded_to_fit_and_the_user_is_told)
{
    SCOPED(profile) profile = profile_of(6000, 500, 10, 3);
    g_autoptr(GPtrArray) notices = g_ptr_array_new_with_free_func(g_free);
    ck_assert_uint_gt(size_of_file(profile, 6000, notices), PPROF_MAX_BYTES);
    ck_assert_uint_eq(notices->len, 0);
    uint64_t size = size_of_file(profile, 0, notices);
    ck_assert_uint_le(size, PPROF_MAX_BYTES);
    ck_assert_uint_gt(size, PPROF_MAX_BYTES * 3 / 4);
    ck_assert_uint_eq(notices->len, 1);
    ck_assert(strstr(notices->pdata[0], "--top 6000 keeps them all"));
}

/* Of the samples with this class and line, where NULL and 0 stand for any. */
static int64_t allocated(const GArray *samples, const struct name *class_name, int32_t line)
{
    int64_t sum = 0;
    for (guint i = 0; i < samples->len; i++) {
        const struct pprof_sample *sample = &g_array_index(samples, struct pprof_sample, i);
        if ((!class_name || sample->class_name == class_name) && (!line || sample->line == line))
            sum += sample->values[SORT_ALLOCATED];
    }
    return sum;
}

START_TEST(folding_keeps_as_much_detail_as_fits)
{
    static const struct {
        int sites, classes;
        bool keeps_sites, keeps_classes;
    } cases[] = {{10, 5, true, true}, {1000, 5, false, true}, {1000, 500, false, false}};
    SCOPED(profile) profile = profile_of(1000, 2, cases[_i].sites, cases[_i].classes);
    SCOPED(catalog) catalog = catalog_create(profile);
    g_autoptr(GArray) groups = samples_collect(profile, catalog);
    g_autoptr(GArray) all = pprof_samples_of(groups, catalog);
    pprof_samples_weigh(all, SORT_ALLOCATED);
    guint whole;
    g_autoptr(GArray) folded = pprof_samples_fold(all, catalog, 100, &whole);

    ck_assert_uint_le(folded->len, 100);
    ck_assert_int_eq(allocated(folded, NULL, 0), 1000 * 1001 / 2);
    const struct name *light = catalog_intern(catalog, "Class1");
    ck_assert_int_eq(allocated(folded, light, 2) == allocated(all, light, 2),
                     cases[_i].keeps_sites);
    ck_assert_int_eq(allocated(folded, light, 0) == allocated(all, light, 0),
                     cases[_i].keeps_classes);
    guint with_stacks = 0;
    for (guint i = 0; i < folded->len; i++) {
        const struct pprof_sample *sample = &g_array_index(folded, struct pprof_sample, i);
        if (sample->stack->caller) {
            with_stacks++;
            ck_assert_int_gt(sample->values[SORT_ALLOCATED], 1000 - whole);
        }
    }
    ck_assert_uint_eq(with_stacks, whole);
    ck_assert_uint_gt(whole, 30);
}

Suite *test_suite(void)
{
    TCase *tests = tcase_create("pprof");
    tcase_set_timeout(tests, 30);
    tcase_add_test(tests, deep_stacks_are_folded_to_fit_and_the_user_is_told);
    tcase_add_loop_test(tests, folding_keeps_as_much_detail_as_fits, 0, 3);
    Suite *suite = suite_create("pprof");
    suite_add_tcase(suite, tests);
    return suite;
}
