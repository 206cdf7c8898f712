#include <stddef.h>

#include "debuginfo/debug_link.h"
#include "debuginfo/dwarf_layout.h"
#include "debuginfo/elf_file.h"
#include "sample/pairs.h"
#include "sample/shapes.h"
#include "scratch.h"

#define SIZE(tag) #tag, NULL, true, sizeof(struct tag)
#define OFFSET(tag, member) #tag, #member, true, offsetof(struct tag, member)
#define ABSENT(tag, member) tag, member, false, 0

static const struct layout_query expected[] = {
    {SIZE(frame)},
    {OFFSET(frame, pc)},
    {OFFSET(frame, flag)},
    {OFFSET(frame, iseq)},
    {OFFSET(frame, depth)},
    {SIZE(pair)},
    {SIZE(span)},
    {SIZE(link)},
    {OFFSET(link, next)},
    {SIZE(context)},
    {OFFSET(context, frame)},
    {OFFSET(context, word)},
    {OFFSET(context, high)},
    {OFFSET(context, top)},
    {OFFSET(only_in_last_unit, value)},
    {"reused_tag", NULL, true, sizeof(char)},
    {ABSENT("reused_tag", "in_third")},
    {ABSENT("context", "interrupted")},
    {ABSENT("context", "pc")},
    {ABSENT("never_defined", NULL)},
    {ABSENT("only_in_foreign", NULL)},
};
#define COUNT G_N_ELEMENTS(expected)

static const char *const recipes[] = {
    "cp \"$SAMPLES\"/dwarf4.so module",
    "cp \"$SAMPLES\"/dwarf5.so module",
    "cp \"$SAMPLES\"/compressed.so module && readelf -t module | grep -q ZLIB",
    "objcopy --compress-debug-sections=zlib-gnu \"$SAMPLES\"/dwarf4.so module",
    "objcopy --only-keep-debug --compress-debug-sections \"$SAMPLES\"/dwarf5.so module",
    "dwz -o module \"$SAMPLES\"/dwarf4.so && readelf -wi module | grep -q partial_unit",
};

static const char *const shared_samples[] = {
    "dwarf4.so",
#ifndef __clang__ /* dwz cannot read clang's DWARF 5 */
    "dwarf5.so",
#endif
};

static struct error *query(struct layout_query *queries, size_t count, size_t required)
{
    SCOPED(elf_image) image = must_open("module");
    struct debug_search search = search_from("/memprof-sample/module");
    return dwarf_layout_query(image, &search, queries, count, required);
}

/* Starts from wrong answers, to show that each is set. */
static struct error *query_all(struct layout_query queries[COUNT])
{
    for (size_t i = 0; i < COUNT; i++)
        queries[i] = (struct layout_query){expected[i].structure, expected[i].member, true, 12345};
    return query(queries, COUNT, 0);
}

static void assert_module_matches_compiler(void)
{
    struct layout_query queries[COUNT];
    ASSERT_OK(query_all(queries));
    for (size_t i = 0; i < COUNT; i++) {
        ck_assert_msg(queries[i].found == expected[i].found &&
                          queries[i].value == expected[i].value,
                      "wrong answer to query %zu, about %s", i, expected[i].structure);
    }
}

static void assert_none_found(const struct layout_query queries[COUNT])
{
    for (size_t i = 0; i < COUNT; i++)
        ck_assert(!queries[i].found);
}

/* Moves the types of "module" into "common", after another module's types of the same names. */
static void share_types(const char *sample, const char *link)
{
    run("cp \"$SAMPLES\"/foreign.so foreign && cp foreign foreign_twin");
    run("cp \"$SAMPLES\"/%s module && cp module twin", sample);
    run("dwz -m common -M %s foreign foreign_twin module twin", link);
    run("grep -q only_in_foreign common && grep -q only_in_last_unit common");
}

static char *companion_build_id(void)
{
    SCOPED(elf_image) image = must_open("module");
    char *build_id;
    ck_assert_ptr_nonnull(debug_link_companion_path(image, &build_id));
    return build_id;
}

static Elf64_Shdr section_of_module(const char *name)
{
    SCOPED(elf_image) image = must_open("module");
    Elf64_Shdr section;
    ck_assert(elf_image_section_header(image, name, &section));
    return section;
}

START_TEST(layouts_match_the_compiler)
{
    run("%s", recipes[_i]);
    assert_module_matches_compiler();
}

START_TEST(a_module_without_dwarf_answers_nothing)
{
    run("objcopy --strip-debug \"$SAMPLES\"/dwarf5.so module");
    struct layout_query queries[COUNT];
    ASSERT_OK(query_all(queries));
    assert_none_found(queries);
}

START_TEST(reading_stops_with_the_unit_that_answers_the_required_queries)
{
    run("%s", recipes[_i]);
    struct layout_query queries[] = {
        {.structure = "frame"}, {.structure = "only_in_last_unit"}, {.structure = "context"}};
    ASSERT_OK(query(queries, 3, 1));
    ck_assert(queries[0].found && !queries[1].found && queries[2].found);
    ASSERT_OK(query(queries, 3, 2));
    ck_assert(queries[0].found && queries[1].found && queries[2].found);
}

START_TEST(a_companion_is_found_by_absolute_path)
{
    share_types(shared_samples[_i], "/memprof-shared/common");
    run("install -D common root/memprof-shared/common");
    assert_module_matches_compiler();
}

START_TEST(a_companion_is_found_by_relative_path)
{
    share_types("dwarf4.so", ".dwz/common");
    run("install -D common root/memprof-sample/.dwz/common");
    assert_module_matches_compiler();
}

START_TEST(a_companion_is_found_by_build_id)
{
    share_types("dwarf4.so", "elsewhere");
    g_autofree char *build_id = companion_build_id();
    install_by_build_id("common", build_id);
    assert_module_matches_compiler();
}

START_TEST(a_companion_is_found_by_debuginfod)
{
    share_types("dwarf4.so", "elsewhere");
    g_autofree char *build_id = companion_build_id();
    install_in_debuginfod("common", build_id);
    assert_module_matches_compiler();
}

START_TEST(a_companion_with_the_wrong_build_id_counts_as_missing)
{
    share_types("dwarf4.so", "common");
    run("install -D \"$SAMPLES\"/foreign.so root/memprof-sample/common");
    struct layout_query queries[COUNT];
    ASSERT_FAILS(query_all(queries), "/memprof-sample/common");
    assert_none_found(queries);
}

START_TEST(damage_after_the_answers_voids_them)
{
    run("cp \"$SAMPLES\"/dwarf4.so module");
    Elf64_Shdr info = section_of_module(".debug_info");
    uint64_t tail = info.sh_size / 4;
    g_autofree char *garbage = g_strnfill(tail, '\x7f');
    overwrite("module", info.sh_offset + info.sh_size - tail, garbage, tail);
    struct layout_query queries[COUNT];
    ASSERT_FAILS(query_all(queries), "cannot read the DWARF");
    assert_none_found(queries);
}

START_TEST(random_damage_gives_answers_or_an_error)
{
    static const char *const sections[] = {".debug_info", ".debug_abbrev"};
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    int errors = 0;
    for (int round = 0; round < 60; round++) {
        run("cp \"$SAMPLES\"/dwarf5.so module");
        Elf64_Shdr section = section_of_module(sections[round % 2]);
        for (int i = 0; i < 4; i++) {
            uint8_t byte = (uint8_t)g_rand_int(random);
            overwrite("module", section.sh_offset + g_rand_int(random) % section.sh_size, &byte, 1);
        }
        struct layout_query queries[COUNT];
        if (!succeeded(query_all(queries))) {
            assert_none_found(queries);
            errors++;
        }
    }
    ck_assert_int_gt(errors, 0);
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("dwarf_layout");
    TCase *tests = scratch_case(suite);
    tcase_add_loop_test(tests, layouts_match_the_compiler, 0, G_N_ELEMENTS(recipes));
    tcase_add_test(tests, a_module_without_dwarf_answers_nothing);
    tcase_add_loop_test(tests, reading_stops_with_the_unit_that_answers_the_required_queries, 0,
                        G_N_ELEMENTS(recipes));
    tcase_add_loop_test(tests, a_companion_is_found_by_absolute_path, 0,
                        G_N_ELEMENTS(shared_samples));
    tcase_add_test(tests, a_companion_is_found_by_relative_path);
    tcase_add_test(tests, a_companion_is_found_by_build_id);
    tcase_add_test(tests, a_companion_is_found_by_debuginfod);
    tcase_add_test(tests, a_companion_with_the_wrong_build_id_counts_as_missing);
    tcase_add_test(tests, damage_after_the_answers_voids_them);
    tcase_add_test(tests, random_damage_gives_answers_or_an_error);
    return suite;
}
