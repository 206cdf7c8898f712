#include "graphs.h"
#include "unit.h"

#define LISTS 6

static const struct leak *row_named(const struct leaks *leaks, const char *holder)
{
    for (guint i = 0; i < leaks->rows->len; i++) {
        if (g_str_equal(g_array_index(leaks->rows, struct leak, i).holder, holder))
            return &g_array_index(leaks->rows, struct leak, i);
    }
    return NULL;
}

static struct leaks *leaks_since(const struct heap *earlier, const struct sketch *sketch)
{
    SCOPED(heap) later = sketch_build(sketch);
    return leaks_between(earlier, later);
}

START_TEST(a_collection_holds_its_entries_and_all_that_they_keep)
{
    SCOPED(sketch) sketch = sketch_create();
    uint32_t shop = sketch_link(sketch, 0, "$shop", sketch_add(sketch, "Shop"));
    uint32_t orders = sketch_link(sketch, shop, "@orders", sketch_add(sketch, "Array"));
    SCOPED(heap) earlier = sketch_build(sketch);
    for (int i = 0; i < 100; i++) {
        uint32_t order = sketch_link(sketch, orders, NULL, sketch_add(sketch, "Order"));
        sketch_link(sketch, order, "@note", sketch_add(sketch, "String"));
        sketch_link(sketch, order, "@shop", shop);
    }
    SCOPED(leaks) leaks = leaks_since(earlier, sketch);
    const struct leak *row = row_named(leaks, "$shop → @orders");
    ck_assert_uint_eq(leaks->significant, 1);
    ck_assert_ptr_nonnull(row);
    ck_assert_int_eq(row->entries_added, 100);
    ck_assert_uint_eq(row->objects, 200);
    ck_assert_int_eq(row->bytes, 200 * 40 + 100 * 8);
}
END_TEST

START_TEST(a_string_grows_in_place)
{
    SCOPED(sketch) sketch = sketch_create();
    uint32_t log = sketch_link(sketch, 0, "$log", sketch_add(sketch, "String"));
    SCOPED(heap) earlier = sketch_build(sketch);
    sketch_at(sketch, log)->length = 50000;
    SCOPED(leaks) leaks = leaks_since(earlier, sketch);
    ck_assert_uint_eq(leaks->significant, 1);
    ck_assert_int_eq(row_named(leaks, "$log")->bytes, 50000);
}
END_TEST

START_TEST(an_object_with_two_holders_is_shared_by_both)
{
    SCOPED(sketch) sketch = sketch_create();
    uint32_t left = sketch_link(sketch, 0, "$left", sketch_add(sketch, "Array"));
    uint32_t right = sketch_link(sketch, 0, "$right", sketch_add(sketch, "Array"));
    SCOPED(heap) earlier = sketch_build(sketch);
    sketch_link(sketch, left, NULL, sketch_link(sketch, right, NULL, sketch_add(sketch, "Order")));
    SCOPED(leaks) leaks = leaks_since(earlier, sketch);
    const struct leak *row = row_named(leaks, "$left");
    ck_assert_uint_eq(row->objects, 0);
    ck_assert_uint_eq(row->shared_objects, 1);
    ck_assert_str_eq(row->shared_with->pdata[0], "$right");
}
END_TEST

START_TEST(a_list_that_is_linked_both_ways_is_one_row)
{
    SCOPED(sketch) sketch = sketch_create();
    uint32_t list = sketch_link(sketch, 0, "$list", sketch_add(sketch, "List"));
    uint32_t last = sketch_link(sketch, list, "@head", sketch_add(sketch, "Node"));
    SCOPED(heap) earlier = sketch_build(sketch);
    for (int i = 0; i < 200; i++) {
        uint32_t node = sketch_link(sketch, last, "@next", sketch_add(sketch, "Node"));
        sketch_link(sketch, node, "@previous", last);
        last = node;
    }
    sketch_link(sketch, list, "@tail", last);
    SCOPED(leaks) leaks = leaks_since(earlier, sketch);
    const struct leak *row = row_named(leaks, "$list → @tail");
    ck_assert_uint_eq(leaks->rows->len, 1);
    ck_assert_ptr_nonnull(row);
    ck_assert_str_eq(row->owner, "List#@tail");
    ck_assert_int_eq(row->entries_added, 200);
    ck_assert_int_eq(row->bytes, 200 * 40L);
}
END_TEST

static void mark_from(const struct sketch *sketch, uint32_t node, uint32_t bit, uint32_t *marks)
{
    const GArray *edges = sketch_at(sketch, node)->edges;
    for (guint i = 0; i < edges->len; i++) {
        uint32_t target = g_array_index(edges, struct edge, i).target;
        if (target > LISTS && !(marks[target] & bit)) {
            marks[target] |= bit;
            mark_from(sketch, target, bit, marks);
        }
    }
}

/* The reference marks each new object with every list that reaches it through new objects. */
START_TEST(random_objects_count_for_the_only_list_that_reaches_them)
{
    g_autoptr(GRand) random = g_rand_new_with_seed((guint32)_i);
    SCOPED(sketch) sketch = sketch_create();
    char names[LISTS + 1][8];
    for (uint32_t list = 1; list <= LISTS; list++) {
        g_snprintf(names[list], sizeof(names[list]), "$list%u", list);
        sketch_link(sketch, 0, names[list], sketch_add(sketch, "Array"));
    }
    SCOPED(heap) earlier = sketch_build(sketch);
    for (int clump = 0; clump < 40; clump++) {
        uint32_t first = sketch_add_random(sketch, random, 6);
        for (uint32_t links = 1 + g_rand_int(random) % 3; links > 0; links--)
            sketch_link(sketch, 1 + g_rand_int(random) % LISTS, NULL,
                        first + g_rand_int(random) % 6);
        sketch_link(sketch, first, NULL, 1 + g_rand_int(random) % LISTS);
    }
    g_autofree uint32_t *marks = g_new0(uint32_t, sketch->nodes->len);
    for (uint32_t list = 1; list <= LISTS; list++)
        mark_from(sketch, list, 1U << list, marks);

    SCOPED(leaks) leaks = leaks_since(earlier, sketch);
    for (uint32_t list = 1; list <= LISTS; list++) {
        uint64_t alone = 0, with_one_other = 0, with_any = 0;
        for (uint32_t node = 1; node < sketch->nodes->len; node++) {
            int holders = marks[node] & 1U << list ? __builtin_popcount(marks[node]) : 0;
            alone += holders == 1;
            with_one_other += holders == 2;
            with_any += holders >= 2;
        }
        const struct leak *row = row_named(leaks, names[list]);
        ck_assert_ptr_nonnull(row);
        ck_assert_uint_eq(row->objects, alone);
        ck_assert_uint_ge(row->shared_objects, with_one_other);
        ck_assert_uint_le(row->shared_objects, with_any);
    }
}
END_TEST

START_TEST(the_nodes_of_a_list_may_come_from_several_lines)
{
    SCOPED(sketch) sketch = sketch_create();
    uint32_t list = sketch_link(sketch, 0, "$list", sketch_add(sketch, "List"));
    SCOPED(heap) earlier = sketch_build(sketch);
    uint32_t node = list;
    for (int i = 0; i < 100; i++) {
        node = sketch_link(sketch, node, i ? "@next" : "@head", sketch_add(sketch, "Node"));
        sketch_at(sketch, node)->line = 1 + i % 3;
    }
    SCOPED(leaks) leaks = leaks_since(earlier, sketch);
    ck_assert_int_eq(row_named(leaks, "$list → @head")->entries_added, 100);
}
END_TEST

Suite *test_suite(void)
{
    TCase *tests = tcase_create("holders");
    tcase_set_timeout(tests, 30);
    tcase_add_test(tests, a_collection_holds_its_entries_and_all_that_they_keep);
    tcase_add_test(tests, a_string_grows_in_place);
    tcase_add_test(tests, an_object_with_two_holders_is_shared_by_both);
    tcase_add_test(tests, a_list_that_is_linked_both_ways_is_one_row);
    tcase_add_loop_test(tests, random_objects_count_for_the_only_list_that_reaches_them, 1, 41);
    tcase_add_test(tests, the_nodes_of_a_list_may_come_from_several_lines);
    Suite *suite = suite_create("holders");
    suite_add_tcase(suite, tests);
    return suite;
}
