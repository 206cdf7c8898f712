#include "fixture.h"

#include "agent/core/tables.h"

#define ROOMY (64ULL << 20)
#define KEYS 3000

static void attach(void)
{
    fixture_attach(ROOMY, 0);
}

static bool text_is(uint32_t index, const char *expected)
{
    const struct agent_text *text =
        (const struct agent_text *)(GEOMETRY.tables[TABLE_TEXT].records +
                                    (uint64_t)index * TEXT_UNIT);
    return text->length == strlen(expected) && !memcmp(text->bytes, expected, text->length);
}

/* Each key has its own text, and their lengths cover every padding. */
static char *text_of(uint32_t key)
{
    return g_strdup_printf("%*u", (int)(key % 40), key);
}

static uint32_t plain_row(uint32_t site)
{
    return intern_row(&(struct agent_row){.site = site, .epoch = shared()->window.epoch});
}

START_TEST(random_texts_are_stored_once)
{
    static uint32_t known[KEYS];
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int i = 0; i < 5 * KEYS; i++) {
        uint32_t key = g_rand_int(random) % KEYS;
        g_autofree char *text = text_of(key);
        uint32_t index = intern_text(text);
        ck_assert(text_is(index, text) && (!known[key] || known[key] == index));
        known[key] = index;
    }
    ck_assert_uint_eq(shared()->budget.used, shared()->used[TABLE_TEXT] * (uint64_t)TEXT_UNIT);
}
END_TEST

START_TEST(an_empty_text_has_an_index_and_a_long_one_is_cut)
{
    ck_assert_uint_ne(intern_text(""), 0);
    g_autofree char *text = g_strnfill(TEXT_MAX_LENGTH + 1, 'x');
    uint32_t index = intern_text(text);
    text[TEXT_MAX_LENGTH] = '\0';
    ck_assert(text_is(index, text));
}
END_TEST

START_TEST(counts_and_late_names_are_no_part_of_a_key)
{
    struct agent_frame frame = {.file = 1, .line = 2, .method_id = 3};
    uint32_t index = intern_frame(&frame);
    frame_at(index)->method_name = 9;
    ck_assert_uint_eq(intern_frame(&frame), index);
    frame.method_id += 1ULL << 40;
    ck_assert_uint_ne(intern_frame(&frame), index);

    uint32_t row = plain_row(1);
    row_at(row)->without_stack = 5;
    ck_assert_uint_eq(plain_row(1), row);
    ck_assert_uint_ne(intern_row(&(struct agent_row){.site = 1, .epoch = 1, .lane = 1}), row);
    shared()->window.epoch++;
    ck_assert_uint_ne(plain_row(1), row);
}
END_TEST

START_TEST(random_stacks_and_their_rows_are_stored_once)
{
    g_autoptr(GHashTable) nodes = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) rows = g_hash_table_new(NULL, NULL);
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    for (int i = 0; i < KEYS; i++) {
        uint32_t node = 0;
        for (int depth = g_rand_int_range(random, 1, 9); depth > 0; depth--) {
            uint32_t parent = node, frame = g_rand_int_range(random, 1, 4);
            node = intern_node(parent, frame);
            ck_assert(node && node_at(node)->parent == parent && node_at(node)->frame == frame);
            g_hash_table_add(nodes, GUINT_TO_POINTER(parent << 2 | frame));
        }
        uint32_t site = g_rand_int_range(random, 1, 4);
        const struct agent_row *row = row_at(row_with_stack(plain_row(site), node, false));
        ck_assert(row->site == site && row->stack == node);
        g_hash_table_add(rows, GUINT_TO_POINTER(node << 2 | site));
        g_hash_table_add(rows, GUINT_TO_POINTER(site));
    }
    ck_assert_uint_eq(shared()->used[TABLE_NODES], g_hash_table_size(nodes));
    ck_assert_uint_eq(shared()->used[TABLE_ROWS], g_hash_table_size(rows));
}
END_TEST

static void exhaust(enum priority priority)
{
    for (uint32_t used = 0; take_budgeted(&used, 1, UINT32_MAX, 8, priority);)
        continue;
}

START_TEST(stacks_stop_growing_first_then_sites_and_then_the_shadow)
{
    struct agent_budget *budget = &shared()->budget;
    budget->limit = 16 * 1024;
    uint32_t row = plain_row(1), other_row = plain_row(2), node = intern_node(0, 1);
    exhaust(PRIORITY_STACK);
    ck_assert_uint_eq(budget->used, 14 * 1024);
    ck_assert_uint_eq(intern_node(node, 2), 0);
    ck_assert_uint_ne(plain_row(3), 0);

    exhaust(PRIORITY_EXACT);
    ck_assert_uint_eq(budget->used, 15 * 1024);
    ck_assert_uint_eq(plain_row(4), 0);
    ck_assert_uint_eq(plain_row(1), row);
    ck_assert_uint_eq(row_at(row_with_stack_or_plain(row, node, false))->stack, STACK_LOST);

    exhaust(PRIORITY_SHADOW);
    ck_assert_uint_eq(budget->used, budget->limit);
    ck_assert_uint_eq(row_with_stack_or_plain(other_row, node, false), other_row);
    ck_assert(!budget_was_raised());
    budget->limit *= 2;
    ck_assert(budget_was_raised());
    ck_assert_uint_ne(plain_row(4), 0);
}
END_TEST

START_TEST(a_reserved_table_is_refused_only_while_memory_is_short)
{
    struct agent_budget *budget = &shared()->budget;
    uint32_t used = 0;
    budget->used = budget->limit;
    ck_assert_uint_eq(take_budgeted(&used, 2, 10, 8, PRIORITY_RESERVED), 1);
    ck_assert_uint_eq(take_budgeted(&used, 8, 10, 8, PRIORITY_RESERVED), 0);
    budget->limit--;
    ck_assert_uint_eq(take_budgeted(&used, 1, 10, 8, PRIORITY_RESERVED), 0);
    ck_assert_uint_eq(used, 2);
}
END_TEST

START_TEST(every_max_memory_leaves_a_budget)
{
    for (uint64_t size = MAX_MEMORY_FLOOR; size <= MAX_MEMORY_CEILING; size += size / 8 * 2) {
        uint32_t native = size >= NATIVE_MAX_MEMORY_FLOOR ? TRACER_NATIVE : 0;
        ck_assert_uint_lt(tables_budget(size, TRACER_FD | native).fixed, size / 4 * 3);
        struct tables_plan fixed = tables_plan(size | FIXED_SHARES, 0);
        ck_assert_uint_le(fixed.size, size);
        ck_assert_uint_lt(fixed.geometry.chunks, fixed.size);
    }
}
END_TEST

static uint32_t thread_texts[THREAD_COUNT][KEYS], thread_nodes[THREAD_COUNT][KEYS];

static void intern_same_keys(int number)
{
    for (uint32_t key = 0, node = 0; key < KEYS; key++) {
        g_autofree char *text = text_of(key);
        thread_texts[number][key] = intern_text(text);
        thread_nodes[number][key] = node = intern_node(node, key + 1);
    }
}

START_TEST(threads_that_intern_at_once_each_get_a_right_record)
{
    fixture_run_threads(intern_same_keys);
    for (int number = 0; number < THREAD_COUNT; number++) {
        for (uint32_t key = 0; key < KEYS; key++) {
            g_autofree char *text = text_of(key);
            const struct agent_node *node = node_at(thread_nodes[number][key]);
            ck_assert(text_is(thread_texts[number][key], text) && node->frame == key + 1 &&
                      node->parent == (key ? thread_nodes[number][key - 1] : 0));
        }
    }
    ck_assert_uint_eq(shared()->budget.used,
                      shared()->used[TABLE_TEXT] * (uint64_t)TEXT_UNIT +
                          shared()->used[TABLE_NODES] * sizeof(struct agent_node));
}
END_TEST

START_TEST(scribbled_tables_give_only_indexes_in_range)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    fixture_attach(MAX_MEMORY_FLOOR, 0);
    for (uint32_t i = 0; i < 20000; i++) {
        enum table_id id = g_rand_int(random) % TABLE_COUNT;
        uint32_t words = (shared()->used[id] + 1) * table_unit_size(id) / sizeof(uint32_t);
        ((uint32_t *)GEOMETRY.tables[id].records)[g_rand_int(random) % words] =
            g_rand_int(random) >> i % 32;
        g_autofree char *text = text_of(i % 500);
        uint32_t frame = intern_frame(&(struct agent_frame){.file = intern_text(text)});
        uint32_t node = intern_node(intern_node(0, frame), i % 3 + 1);
        uint32_t row = row_with_stack_or_plain(plain_row(frame), node, false);
        ck_assert(frame < GEOMETRY.tables[TABLE_FRAMES].capacity &&
                  node < GEOMETRY.tables[TABLE_NODES].capacity &&
                  row < GEOMETRY.tables[TABLE_ROWS].capacity);
    }
}
END_TEST

/* As when a reset comes while a thread is naming a frame. */
START_TEST(indexes_from_before_a_wipe_mislead_no_later_lookup)
{
    plain_row(1);
    uint32_t stale_row = plain_row(2), stale_node = intern_node(0, 1);
    fixture_wipe();
    ck_assert_uint_eq(intern_node(stale_node, 2), 0);
    uint32_t node = intern_node(0, 1);
    row_with_stack_or_plain(stale_row, node, false);
    for (uint32_t site = 1; site <= stale_row; site++)
        ck_assert_uint_eq(row_at(row_with_stack(plain_row(site), node, false))->site, site);
}
END_TEST

Suite *test_suite(void)
{
    TCase *tests = tcase_create("tables");
    tcase_set_timeout(tests, 60);
    tcase_add_checked_fixture(tests, attach, NULL);
    tcase_add_test(tests, random_texts_are_stored_once);
    tcase_add_test(tests, an_empty_text_has_an_index_and_a_long_one_is_cut);
    tcase_add_test(tests, counts_and_late_names_are_no_part_of_a_key);
    tcase_add_test(tests, random_stacks_and_their_rows_are_stored_once);
    tcase_add_test(tests, stacks_stop_growing_first_then_sites_and_then_the_shadow);
    tcase_add_test(tests, a_reserved_table_is_refused_only_while_memory_is_short);
    tcase_add_test(tests, every_max_memory_leaves_a_budget);
    tcase_add_test(tests, threads_that_intern_at_once_each_get_a_right_record);
    tcase_add_test(tests, scribbled_tables_give_only_indexes_in_range);
    tcase_add_test(tests, indexes_from_before_a_wipe_mislead_no_later_lookup);
    Suite *suite = suite_create("agent_tables");
    suite_add_tcase(suite, tests);
    return suite;
}
