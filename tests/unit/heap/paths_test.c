#include "graphs.h"
#include "heap/paths.h"
#include "heap/why.h"
#include "unit.h"

#define UNREACHED UINT32_MAX

static void assert_path(const struct sketch *sketch, uint32_t node, const char *expected)
{
    SCOPED(heap) heap = sketch_build(sketch);
    SCOPED(routes) routes = routes_create(heap, NULL);
    SCOPED(paths) paths = paths_create(routes);
    g_autofree char *text = path_text(paths, path_to(paths, node));
    ck_assert_str_eq(text, expected);
}

START_TEST(a_path_reads_as_ruby)
{
    SCOPED(sketch) sketch = sketch_create();
    uint32_t node = sketch_link(sketch, 0, "$shop", sketch_add(sketch, "Shop"));
    node = sketch_link(sketch, node, "@hooks", sketch_add(sketch, "Hash"));
    node = sketch_link(sketch, node, "[:paid]", sketch_add(sketch, "Array"));
    node = sketch_link(sketch, node, NULL, sketch_add(sketch, "Hook"));
    node = sketch_link(sketch, node, NULL, sketch_add(sketch, "Mutex"));
    assert_path(sketch, node, "$shop → @hooks[:paid][*] → (Mutex)");
}
END_TEST

START_TEST(a_chain_is_cut_where_it_repeats)
{
    SCOPED(sketch) sketch = sketch_create();
    uint32_t node = sketch_link(sketch, 0, "$head", sketch_add(sketch, "Node"));
    for (int i = 0; i < 1000; i++)
        node = sketch_link(sketch, node, "@next", sketch_add(sketch, "Node"));
    assert_path(sketch, node, "$head → @next → …");
}
END_TEST

START_TEST(keys_that_weigh_alike_are_folded_and_a_heavy_one_is_not)
{
    static const char *const keys[] = {"[:a]", "[:b]", "[:c]", "[:d]", "[:heavy]"};
    SCOPED(sketch) sketch = sketch_create();
    uint32_t hash = sketch_link(sketch, 0, "$by_kind", sketch_add(sketch, "Hash"));
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
        sketch_link(sketch, hash, keys[i], sketch_add(sketch, "Order"));
    sketch_at(sketch, sketch->nodes->len - 1)->bytes = 4000;
    SCOPED(heap) heap = sketch_build(sketch);
    SCOPED(why) why = NULL;
    ASSERT_OK(why_of_name(heap, "Order", false, &why));
    ck_assert_uint_eq(why->paths->len, 2);
    ck_assert_str_eq(g_array_index(why->paths, struct holder_path, 0).path, "$by_kind[:heavy]");
    ck_assert_str_eq(g_array_index(why->paths, struct holder_path, 1).path, "$by_kind[*]");
    ck_assert_uint_eq(g_array_index(why->paths, struct holder_path, 1).count, 4);
}
END_TEST

/* The reference relaxes every edge until no distance shrinks. No way passes through `without`. */
static uint32_t *distances(const struct sketch *sketch, uint32_t without)
{
    uint32_t *distance = g_new(uint32_t, sketch->nodes->len);
    for (uint32_t node = 0; node < sketch->nodes->len; node++)
        distance[node] = node ? UNREACHED : 0;
    for (bool changed = true; changed;) {
        changed = false;
        for (uint32_t node = 0; node < sketch->nodes->len; node++) {
            const GArray *edges = node ? sketch_at(sketch, node)->edges : sketch->globals;
            for (guint i = 0; distance[node] != UNREACHED && i < edges->len; i++) {
                uint32_t target = g_array_index(edges, struct edge, i).target;
                if (target != without && distance[node] + 1 < distance[target]) {
                    distance[target] = distance[node] + 1;
                    changed = true;
                }
            }
        }
    }
    return distance;
}

static struct sketch *random_sketch(int seed)
{
    static const char *const globals[] = {"$a", "$b", "$c", "$d", "$e"};
    g_autoptr(GRand) random = g_rand_new_with_seed((guint32)seed);
    struct sketch *sketch = sketch_create();
    sketch_add_random(sketch, random, 80);
    for (size_t i = 0; i < G_N_ELEMENTS(globals); i++)
        sketch_link(sketch, 0, globals[i], 1 + g_rand_int(random) % 80);
    return sketch;
}

START_TEST(random_routes_are_the_shortest)
{
    SCOPED(sketch) sketch = random_sketch(_i);
    SCOPED(heap) heap = sketch_build(sketch);
    SCOPED(routes) routes = routes_create(heap, NULL);
    g_autofree uint32_t *expected = distances(sketch, 0);
    for (uint32_t node = 1; node < sketch->nodes->len; node++) {
        uint32_t steps = routes->tiers[node] ? 0 : UNREACHED;
        for (uint32_t at = node; steps != UNREACHED && at != heap->root; at = routes->to[at].parent)
            steps++;
        ck_assert_uint_eq(steps, expected[node]);
    }
}
END_TEST

START_TEST(random_objects_retain_what_would_go_with_them)
{
    SCOPED(sketch) sketch = random_sketch(_i);
    SCOPED(heap) heap = sketch_build(sketch);
    g_autofree uint32_t *with = distances(sketch, 0);
    for (uint32_t subject = 1; subject < sketch->nodes->len; subject++) {
        SCOPED(why) why = NULL;
        SCOPED(error) error = why_of_address(heap, heap_at(heap, subject)->address, &why);
        ck_assert_int_eq(error != NULL, with[subject] == UNREACHED);
        g_autofree uint32_t *without = distances(sketch, subject);
        struct heap_totals expected = {0};
        for (uint32_t node = 1; node < sketch->nodes->len; node++) {
            bool goes = with[node] != UNREACHED && without[node] == UNREACHED;
            expected.objects += goes;
            expected.bytes += goes ? sketch_at(sketch, node)->bytes : 0;
        }
        ck_assert_uint_eq(error ? 0 : why->retained.objects, expected.objects);
        ck_assert_uint_eq(error ? 0 : why->retained.bytes, expected.bytes);
    }
}
END_TEST

Suite *test_suite(void)
{
    TCase *tests = tcase_create("paths");
    tcase_set_timeout(tests, 30);
    tcase_add_test(tests, a_path_reads_as_ruby);
    tcase_add_test(tests, a_chain_is_cut_where_it_repeats);
    tcase_add_test(tests, keys_that_weigh_alike_are_folded_and_a_heavy_one_is_not);
    tcase_add_loop_test(tests, random_routes_are_the_shortest, 1, 41);
    tcase_add_loop_test(tests, random_objects_retain_what_would_go_with_them, 1, 41);
    Suite *suite = suite_create("paths");
    suite_add_tcase(suite, tests);
    return suite;
}
