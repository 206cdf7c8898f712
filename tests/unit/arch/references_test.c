#include "sample.h"

static const char *const samples[] = {SAMPLE, FIXED_SAMPLE};

static char *describe_references(const struct elf_image *image, uint64_t start, uint64_t length)
{
    static const char *const kinds[] = {
        [REFERENCE_CALL] = "call", [REFERENCE_JUMP] = "jump", [REFERENCE_ADDRESS] = "address"};
    g_autoptr(GArray) references = NULL;
    ASSERT_OK(code_find_references(image, start, start + length, &references));
    GString *text = g_string_new(NULL);
    for (guint i = 0; i < references->len; i++) {
        struct code_reference found = g_array_index(references, struct code_reference, i);
        g_string_append_printf(text, "%s: %s +%d",
                               elf_image_function_name(image, found.function.start),
                               kinds[found.kind], (int)(found.target - start));
        if (found.operand)
            g_string_append_printf(text, ", operand at %d",
                                   (int)(found.operand - found.function.start));
        g_string_append_c(text, '\n');
    }
    return g_string_free(text, FALSE);
}

START_TEST(finds_each_kind_of_reference)
{
    SCOPED(elf_image) image = sample_open(samples[_i]);
    g_autofree char *found = describe_references(image, sample_symbol(image, "sought"), 1);
    ck_assert_str_eq(found, "calls: call +0, operand at 1\n"
                            "jumps_far: jump +0, operand at 1\n"
                            "branches_far: jump +0, operand at 2\n"
                            "takes_address: address +0\n"
                            "jumps_forward: jump +0\n"
                            "branches_back: jump +0\n");
}
END_TEST

START_TEST(finds_a_reference_at_every_offset)
{
    SCOPED(elf_image) image = sample_open(samples[_i]);
    uint64_t address = sample_symbol(image, "sought_from_afar");
    g_autoptr(GArray) references = NULL;
    ASSERT_OK(code_find_references(image, address, address + 1, &references));
    ck_assert_uint_eq(references->len, 128);
}
END_TEST

START_TEST(finds_references_into_a_range)
{
    SCOPED(elf_image) image = sample_open(SAMPLE);
    g_autofree char *found = describe_references(image, sample_symbol(image, "sought"), 2);
    ck_assert_ptr_nonnull(strstr(found, "enters_the_middle: jump +1, operand at 1\n"));
}
END_TEST

START_TEST(ignores_branches_within_the_range)
{
    SCOPED(elf_image) image = sample_open(SAMPLE);
    struct elf_function loop;
    ck_assert(elf_image_function_at(image, sample_symbol(image, "loops_to_its_start"), &loop));
    g_autofree char *found = describe_references(image, loop.start, loop.end - loop.start);
    ck_assert_str_eq(found, "");
}
END_TEST

START_TEST(fails_if_a_referrer_does_not_decode)
{
    SCOPED(elf_image) image = sample_open(SAMPLE);
    uint64_t address = sample_symbol(image, "unreachable");
    GArray *references = NULL;
    ASSERT_FAILS(code_find_references(image, address, address + 1, &references), "cannot decode");
}
END_TEST

START_TEST(tells_whether_code_returns)
{
    SCOPED(elf_image) image = sample_open(SAMPLE);
    struct elf_function function;
    ck_assert(elf_image_function_at(image, sample_symbol(image, "calls"), &function));
    ck_assert(code_has_return(image, function));
    ck_assert(elf_image_function_at(image, sample_symbol(image, "jumps_far"), &function));
    ck_assert(!code_has_return(image, function));
}
END_TEST

START_TEST(tells_whether_a_result_is_returned)
{
    SCOPED(elf_image) image = sample_open(SAMPLE);
    uint64_t callee = sample_symbol(image, "makes_object");
    g_autoptr(GArray) calls = NULL;
    ASSERT_OK(code_find_references(image, callee, callee + 1, &calls));
    ck_assert_uint_eq(calls->len, 3);
    ck_assert(code_returns_result(image, &g_array_index(calls, struct code_reference, 0)));
    ck_assert(code_returns_result(image, &g_array_index(calls, struct code_reference, 1)));
    ck_assert(!code_returns_result(image, &g_array_index(calls, struct code_reference, 2)));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("references");
    TCase *tests = tcase_create("all");
    tcase_set_timeout(tests, 60);
    tcase_add_loop_test(tests, finds_each_kind_of_reference, 0, G_N_ELEMENTS(samples));
    tcase_add_loop_test(tests, finds_a_reference_at_every_offset, 0, G_N_ELEMENTS(samples));
    tcase_add_test(tests, finds_references_into_a_range);
    tcase_add_test(tests, ignores_branches_within_the_range);
    tcase_add_test(tests, fails_if_a_referrer_does_not_decode);
    tcase_add_test(tests, tells_whether_code_returns);
    tcase_add_test(tests, tells_whether_a_result_is_returned);
    suite_add_tcase(suite, tests);
    return suite;
}
