#include "holdings/memory_parts.h"
#include "unit.h"

static const struct footprint usual = {
    .known = true,
    .resident = {[KIND_RUBY_HEAP] = 100, [KIND_MALLOC] = 200, [KIND_JIT] = 5, [KIND_OTHER] = 40},
    .malloc_free = 50,
    .free_slots = 30};

START_TEST(what_the_objects_leave_is_native)
{
    struct memory_parts parts = memory_parts_divide(&usual, (struct object_demand){90, 10, 20, 7});
    const uint64_t expected[MEMORY_PARTS] = {90, 15, 20, 30, 50, 100, [PART_OTHER] = 40};
    ck_assert_mem_eq(parts.bytes, expected, sizeof(expected));
    ck_assert_uint_eq(parts.not_resident, 7);
}

START_TEST(objects_that_fit_nowhere_are_not_resident)
{
    struct memory_parts parts = memory_parts_divide(&usual, (struct object_demand){390, 0, 130, 0});
    const uint64_t expected[MEMORY_PARTS] = {195, 5, 65, 30, 50};
    ck_assert_mem_eq(parts.bytes, expected, sizeof(expected));
    ck_assert_uint_eq(parts.not_resident, 195);
}

static uint64_t random_bytes(GRand *random)
{
    return (uint64_t)g_rand_int(random) << 8 >> g_rand_int(random) % 44;
}

START_TEST(the_parts_add_up_whatever_was_read)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 2000; round++) {
        struct footprint footprint = {.known = true};
        uint64_t rss = 0;
        for (int kind = 0; kind < REGION_KINDS; kind++)
            rss += footprint.resident[kind] = random_bytes(random);
        footprint.malloc_free = random_bytes(random);
        footprint.free_slots = random_bytes(random);
        struct object_demand demand = {.live = random_bytes(random)};
        demand.code = random_bytes(random);
        demand.garbage = random_bytes(random);
        struct memory_parts parts = memory_parts_divide(&footprint, demand);
        ck_assert_uint_eq(parts.rss, rss);
        for (int part = 0; part < MEMORY_PARTS; part++) {
            ck_assert_uint_le(parts.bytes[part], rss);
            rss -= parts.bytes[part];
        }
        ck_assert_uint_eq(rss, 0);
    }
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("memory parts");
    TCase *cases = tcase_create("all");
    tcase_add_test(cases, what_the_objects_leave_is_native);
    tcase_add_test(cases, objects_that_fit_nowhere_are_not_resident);
    tcase_add_test(cases, the_parts_add_up_whatever_was_read);
    suite_add_tcase(suite, cases);
    return suite;
}
