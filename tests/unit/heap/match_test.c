#include "graphs.h"
#include "heap/match.h"
#include "unit.h"

static uint32_t add_at_line(struct sketch *sketch, uint32_t holder, const char *class_name,
                            int line)
{
    uint32_t node = sketch_link(sketch, holder, NULL, sketch_add(sketch, class_name));
    sketch_at(sketch, node)->line = line;
    return node;
}

static uint32_t count_unpaired(const struct match *match, const struct heap *later)
{
    uint32_t count = 0;
    for (uint32_t i = 1; i < later->first_root; i++)
        count += !match->earlier[i];
    return count;
}

START_TEST(a_slot_that_another_class_took_is_new)
{
    SCOPED(sketch) sketch = sketch_create();
    uint32_t list = sketch_link(sketch, 0, "$list", sketch_add(sketch, "Array"));
    add_at_line(sketch, list, "Line", 1);
    uint32_t slot = add_at_line(sketch, list, "Order", 1);
    add_at_line(sketch, list, "Order", 2);
    SCOPED(heap) earlier = sketch_build(sketch);
    sketch_at(sketch, slot)->class_name = "Line";
    SCOPED(heap) later = sketch_build(sketch);
    SCOPED(match) match = match_heaps(earlier, later, NULL);
    ck_assert_uint_eq(match->earlier[slot], 0);
    ck_assert_uint_eq(count_unpaired(match, later), 1);
}
END_TEST

START_TEST(an_entry_that_replaced_a_like_one_is_not_new)
{
    SCOPED(sketch) sketch = sketch_create();
    uint32_t cache = sketch_link(sketch, 0, "$cache", sketch_add(sketch, "Hash"));
    uint32_t evicted = add_at_line(sketch, cache, "Order", 7);
    SCOPED(heap) earlier = sketch_build(sketch);
    g_array_set_size(sketch_at(sketch, cache)->edges, 0);
    uint32_t first = add_at_line(sketch, cache, "Order", 7);
    uint32_t second = add_at_line(sketch, cache, "Order", 7);
    SCOPED(heap) later = sketch_build(sketch);
    SCOPED(match) match = match_heaps(earlier, later, NULL);
    ck_assert_uint_eq(match->earlier[first], evicted);
    ck_assert_uint_eq(match->earlier[second], 0);
}
END_TEST

START_TEST(moved_objects_are_told_apart_by_their_names)
{
    SCOPED(sketch) sketch = sketch_create();
    uint32_t shop = sketch_link(sketch, 0, "$shop", sketch_add(sketch, "Shop"));
    uint32_t open = sketch_link(sketch, shop, "@open", sketch_add(sketch, "Order"));
    SCOPED(heap) earlier = sketch_build(sketch);
    uint32_t paid = sketch_add(sketch, "Order");
    struct edge edge = {"@paid", paid};
    g_array_prepend_val(sketch_at(sketch, shop)->edges, edge);
    sketch->moved = true;
    SCOPED(heap) later = sketch_build(sketch);
    SCOPED(match) match = match_heaps(earlier, later, NULL);
    ck_assert_uint_eq(match->earlier[open], open);
    ck_assert_uint_eq(match->rules[open], MATCH_NAME);
    ck_assert_uint_eq(match->earlier[paid], 0);
}
END_TEST

START_TEST(an_object_that_went_to_another_holder_is_not_new)
{
    SCOPED(sketch) sketch = sketch_create();
    uint32_t todo = sketch_link(sketch, 0, "$todo", sketch_add(sketch, "Array"));
    uint32_t done = sketch_link(sketch, 0, "$done", sketch_add(sketch, "Array"));
    uint32_t job = add_at_line(sketch, todo, "Job", 3);
    SCOPED(heap) earlier = sketch_build(sketch);
    g_array_set_size(sketch_at(sketch, todo)->edges, 0);
    sketch_link(sketch, done, NULL, job);
    SCOPED(heap) later = sketch_build(sketch);
    SCOPED(match) match = match_heaps(earlier, later, NULL);
    ck_assert_uint_eq(match->earlier[job], job);
}
END_TEST

/* The reference: nothing dies or moves, so an object is old exactly if it was there before. */
START_TEST(random_growth_leaves_just_the_new_objects_unpaired)
{
    g_autoptr(GRand) random = g_rand_new_with_seed((guint32)_i);
    SCOPED(sketch) sketch = sketch_create();
    uint32_t all = sketch_link(sketch, 0, "$all", sketch_add(sketch, "Array"));
    for (uint32_t node = sketch_add_random(sketch, random, 200); node < sketch->nodes->len; node++)
        sketch_link(sketch, all, NULL, node);
    SCOPED(heap) earlier = sketch_build(sketch);
    uint32_t first_new = sketch_add_random(sketch, random, 50);
    for (uint32_t node = first_new; node < sketch->nodes->len; node++)
        sketch_link(sketch, 1 + g_rand_int(random) % (first_new - 1), NULL, node);
    SCOPED(heap) later = sketch_build(sketch);
    SCOPED(match) match = match_heaps(earlier, later, NULL);
    for (uint32_t node = 1; node < sketch->nodes->len; node++)
        ck_assert_uint_eq(match->earlier[node], node < first_new ? node : 0);
}
END_TEST

/* In a tree, each object has one way to it, so pairing by likeness can leave none over. */
START_TEST(random_trees_gain_nothing_from_a_compaction)
{
    static const char *const classes[] = {"Array", "Order", "Line"};
    g_autoptr(GRand) random = g_rand_new_with_seed((guint32)_i);
    SCOPED(sketch) sketch = sketch_create();
    sketch_link(sketch, 0, "$tree", sketch_add(sketch, "Array"));
    for (uint32_t count = 1; count < 300; count++)
        add_at_line(sketch, 1 + g_rand_int(random) % count, classes[g_rand_int(random) % 3], 0);
    SCOPED(heap) earlier = sketch_build(sketch);
    sketch->moved = true;
    SCOPED(heap) later = sketch_build(sketch);
    SCOPED(match) match = match_heaps(earlier, later, NULL);
    ck_assert_uint_eq(count_unpaired(match, later), 0);
}
END_TEST

Suite *test_suite(void)
{
    TCase *tests = tcase_create("match");
    tcase_set_timeout(tests, 30);
    tcase_add_test(tests, a_slot_that_another_class_took_is_new);
    tcase_add_test(tests, an_entry_that_replaced_a_like_one_is_not_new);
    tcase_add_test(tests, moved_objects_are_told_apart_by_their_names);
    tcase_add_test(tests, an_object_that_went_to_another_holder_is_not_new);
    tcase_add_loop_test(tests, random_growth_leaves_just_the_new_objects_unpaired, 1, 41);
    tcase_add_loop_test(tests, random_trees_gain_nothing_from_a_compaction, 1, 41);
    Suite *suite = suite_create("match");
    suite_add_tcase(suite, tests);
    return suite;
}
