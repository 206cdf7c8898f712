#include "../heap/graphs.h"
#include "holdings/tree.h"
#include "unit.h"

#define SEEDS 300
#define DEEP 300000

static bool is_cache(const struct sketch *sketch, uint32_t node)
{
    return sketch_at(sketch, node)->type == HEAP_IMEMO;
}

/*
 * The reference knows nothing of routes. Marks what the globals reach without passing `removed`. If
 * `named` is NULL it passes no cache either; else it goes to a named node only from another one.
 */
static void reach(const struct sketch *sketch, uint32_t from, uint32_t removed, const bool *named,
                  bool *reached)
{
    const GArray *edges = from ? sketch_at(sketch, from)->edges : sketch->globals;
    for (guint i = 0; i < edges->len; i++) {
        uint32_t to = g_array_index(edges, struct edge, i).target;
        bool is_barred = named ? named[to] && from && !named[from] : is_cache(sketch, to);
        if (to == removed || reached[to] || is_barred)
            continue;
        reached[to] = true;
        reach(sketch, to, removed, named, reached);
    }
}

static uint64_t bytes_reached(const struct sketch *sketch, uint32_t removed, const bool *named)
{
    g_autofree bool *reached = g_new0(bool, sketch->nodes->len);
    reach(sketch, 0, removed, named, reached);
    uint64_t bytes = 0;
    for (uint32_t node = 1; node < sketch->nodes->len; node++)
        bytes += reached[node] ? sketch_at(sketch, node)->bytes : 0;
    return bytes;
}

/* Odd seeds get a spine, which makes deep trees, and every third seed gets caches of the VM. */
static struct sketch *random_sketch(uint32_t seed)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    struct sketch *sketch = sketch_create();
    uint32_t count = 2 + g_rand_int(random) % 150;
    sketch_add_random(sketch, random, count);
    for (uint32_t node = 1; node < count; node++) {
        if (seed % 2) {
            GArray *edges = sketch_at(sketch, node)->edges;
            uint32_t kept = g_rand_int(random) % 2;
            g_array_set_size(edges, MIN(edges->len, kept));
            sketch_link(sketch, node, NULL, node + 1);
        }
        if (seed % 3 == 0 && node > 3 && g_rand_int(random) % 8 == 0)
            sketch_at(sketch, node)->type = HEAP_IMEMO;
    }
    for (uint32_t node = 1; node <= MIN(count, 1 + seed % 3); node++)
        sketch_link(sketch, 0, (const char *[]){"$a", "$b", "$c"}[node - 1], node);
    return sketch;
}

static void check_row(const struct tree_row *row, const struct dominators *dominators)
{
    uint64_t below = 0;
    for (guint i = 0; i < row->children->len; i++) {
        const struct tree_row *child = row->children->pdata[i];
        below += child->retained.bytes;
        check_row(child, dominators);
    }
    ck_assert_uint_le(below, row->retained.bytes);
    /* The row of one of the VM's own objects has only that object's bytes. */
    if (row->count == 1 && dominators->routes->tiers[row->largest] == TIER_NAMED)
        ck_assert_uint_eq(row->retained.bytes, dominators->retained[row->largest]);
}

START_TEST(an_object_retains_what_its_removal_would_free)
{
    for (uint32_t seed = 0; seed < SEEDS; seed++) {
        SCOPED(sketch) sketch = random_sketch(seed);
        SCOPED(heap) heap = sketch_build(sketch);
        SCOPED(routes) routes = routes_create(heap, NULL);
        SCOPED(dominators) dominators = dominators_create(routes);
        g_autofree bool *named = g_new0(bool, sketch->nodes->len);
        reach(sketch, 0, 0, NULL, named);
        uint64_t all = bytes_reached(sketch, 0, named);
        for (uint32_t node = 1; node < sketch->nodes->len; node++) {
            if (dominators->retained[node] != all - bytes_reached(sketch, node, named))
                ck_abort_msg("seed %u, node %u", seed, node);
        }
        SCOPED(holder_tree) tree = holder_tree_create(dominators, 1 + seed % 10);
        ck_assert_uint_eq(tree->root->retained.bytes, all);
        check_row(tree->root, dominators);
    }
}

static const struct tree_row *child_of(const struct tree_row *row, guint index)
{
    ck_assert_uint_lt(index, row->children->len);
    return row->children->pdata[index];
}

/* A search that climbs from each entry to its dominator would be quadratic here. */
START_TEST(a_deep_list_whose_end_shares_its_entries)
{
    SCOPED(sketch) sketch = sketch_create();
    uint32_t owner = sketch_link(sketch, 0, "$owner", sketch_add(sketch, "Order"));
    uint32_t last = owner;
    for (int i = 0; i < DEEP; i++)
        last = sketch_link(sketch, last, i ? "@next" : "@head", sketch_add(sketch, "Line"));
    last = sketch_link(sketch, last, "@entries", sketch_add(sketch, "Array"));
    uint32_t index = sketch_link(sketch, owner, "@index", sketch_add(sketch, "Array"));
    for (int i = 0; i < DEEP / 2; i++)
        sketch_link(sketch, index, NULL,
                    sketch_link(sketch, last, NULL, sketch_add(sketch, "String")));

    SCOPED(heap) heap = sketch_build(sketch);
    SCOPED(routes) routes = routes_create(heap, NULL);
    SCOPED(dominators) dominators = dominators_create(routes);
    SCOPED(holder_tree) tree = holder_tree_create(dominators, 10);
    const struct tree_row *list = child_of(child_of(tree->root, 0), 0);
    ck_assert_str_eq(list->name, "$owner → @head");
    ck_assert(list->is_linked && list->count == DEEP && list->retained.objects == DEEP + 1);
    ck_assert_str_eq(child_of(list, 0)->name, "$owner → @head → … → @entries");
    const struct tree_row *entries = child_of(list->parent, 1);
    ck_assert_str_eq(entries->name, "$owner → @index[*]");
    ck_assert_uint_eq(entries->count, DEEP / 2);
    ck_assert_uint_eq(entries->shared_with->len, 1);
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("dominators");
    TCase *cases = tcase_create("all");
    tcase_set_timeout(cases, 100);
    tcase_add_test(cases, an_object_retains_what_its_removal_would_free);
    tcase_add_test(cases, a_deep_list_whose_end_shares_its_entries);
    suite_add_tcase(suite, cases);
    return suite;
}
