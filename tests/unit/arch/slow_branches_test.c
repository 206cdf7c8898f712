/* Analyses the functions of allocators.S, and runs them with their branches forced. */
#include <dlfcn.h>
#include <link.h>

#include "sample.h"

static const char *const forced[] = {"short_taken", "near_taken", "short_not_taken",
                                     "near_not_taken"};
static const char *const left_alone[] = {"other_bit",        "other_member",  "other_struct",
                                         "other_flags",      "shared_branch", "calls_first",
                                         "may_skip_the_call"};
static const struct {
    const char *name;
    const char *flaw;
} flawed[] = {
    {"other_bit", "it can return something else"},
    {"lends_it", "its use of the stack is not plain"},
    {"overwrites_it", "it can return something else"},
    {"may_return_nil", "it can return something else"},
    {"loops", "it makes several objects"},
    {"has_many_arguments", "its use of the stack is not plain"},
    {"has_variable_arguments", "its use of the stack is not plain"},
    {"is_a_cold_part", "it is part of another function"},
    {"has_a_switch", "it jumps through a pointer"},
};

static struct elf_image *image;
static struct allocating_code code;

static void analyse(const char *name)
{
    image = sample_open(SAMPLE);
    struct elf_function slow_path;
    ck_assert(elf_image_function_at(image, sample_symbol(image, "slow_path"), &slow_path));
    ck_assert(elf_image_function_at(image, sample_symbol(image, name), &code.function));
    ASSERT_OK(code_find_references(image, slow_path.start, slow_path.start + 1, &code.calls));
    code.branches = g_array_new(FALSE, FALSE, sizeof(struct slow_branch));
    code_find_slow_branches(image, code_first_tested_bit(image, slow_path), &code);
}

static void clear_up(void)
{
    g_array_unref(code.calls);
    g_array_unref(code.branches);
    elf_image_destroy(image);
}

START_TEST(a_forced_branch_takes_the_slow_path)
{
    analyse(forced[_i]);
    ck_assert_uint_eq(code.branches->len, 1);
    ck_assert_pstr_eq(code_why_no_allocator(image, &code, false), NULL);

    struct link_map *map;
    ck_assert_int_eq(dlinfo(dlopen(SAMPLE, RTLD_NOW), RTLD_DI_LINKMAP, &map), 0);
    long (*allocate)(uint8_t *) = (long (*)(uint8_t *))(map->l_addr + code.function.start);
    uint8_t object_space[32] = {0};
    ck_assert_int_eq(allocate(object_space), 1);
    struct patch patch =
        patch_slow_branch(&g_array_index(code.branches, struct slow_branch, 0), map->l_addr);
    sample_write_code(patch.address, patch.replacement, patch.size);
    ck_assert_int_eq(allocate(object_space), 2);
}
END_TEST

START_TEST(other_branches_are_left_alone)
{
    analyse(left_alone[_i]);
    ck_assert_uint_eq(code.branches->len, 0);
}
END_TEST

START_TEST(a_function_that_does_more_is_no_allocator)
{
    analyse(flawed[_i].name);
    ck_assert_pstr_eq(code_why_no_allocator(image, &code, true), flawed[_i].flaw);
}
END_TEST

START_TEST(a_later_call_is_allowed_on_request)
{
    analyse("spills_it");
    ck_assert_pstr_eq(code_why_no_allocator(image, &code, true), NULL);
    ck_assert_pstr_eq(code_why_no_allocator(image, &code, false),
                      "it goes on to call other functions");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("slow_branches");
    TCase *tests = tcase_create("all");
    tcase_add_checked_fixture(tests, NULL, clear_up);
    tcase_add_loop_test(tests, a_forced_branch_takes_the_slow_path, 0, G_N_ELEMENTS(forced));
    tcase_add_loop_test(tests, other_branches_are_left_alone, 0, G_N_ELEMENTS(left_alone));
    tcase_add_loop_test(tests, a_function_that_does_more_is_no_allocator, 0, G_N_ELEMENTS(flawed));
    tcase_add_test(tests, a_later_call_is_allowed_on_request);
    suite_add_tcase(suite, tests);
    return suite;
}
