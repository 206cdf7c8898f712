/* The chained table by itself, and then the tallies and sampled blocks that are built on it. */
#include "fixture.h"

#include "agent/core/chain.h"
#include "agent/core/tables.h"
#include "agent/native/blocks.h"
#include "agent/tracers/tallies.h"

#define CAPACITY 16384
#define BUCKETS 64

static struct item {
    uint32_t next;
    uint32_t key;
} items[CAPACITY];
static uint32_t buckets[BUCKETS];
static uint32_t used;

static void empty_table(void)
{
    memset(items, 0, sizeof(items));
    memset(buckets, 0, sizeof(buckets));
    used = 0;
}

static struct chain open_bucket(uint32_t hash)
{
    struct trace_array item_array = {(uint64_t)items, CAPACITY};
    struct trace_array bucket_array = {(uint64_t)buckets, BUCKETS};
    return chain_open(CHAINED_TABLE(item_array, bucket_array, struct item), hash);
}

static uint32_t add_item(const struct chain *chain, uint32_t key)
{
    uint32_t index = take_units(&used, 1, CAPACITY);
    if (!index)
        return 0;
    items[index].key = key;
    return chain_add(chain, index);
}

static uint32_t intern_item(uint32_t key)
{
    struct chain chain = open_bucket(key);
    for (const struct item *item; (item = chain_next(&chain));) {
        if (item->key == key)
            return chain.index;
    }
    return add_item(&chain, key);
}

static struct chain walk_to_end(uint32_t bucket)
{
    struct chain chain = open_bucket(bucket);
    while (chain_next(&chain))
        continue;
    return chain;
}

START_TEST(random_keys_get_the_indexes_of_a_plain_array)
{
    static uint32_t expected[2 * CAPACITY];
    uint32_t count = 0;
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int i = 0; i < 3 * CAPACITY; i++) {
        uint32_t key = g_rand_int(random) % G_N_ELEMENTS(expected);
        if (!expected[key] && count < CAPACITY - 1)
            expected[key] = ++count;
        if (intern_item(key) != expected[key])
            ck_abort_msg("key %u", key);
    }
    ck_assert_uint_eq(used, CAPACITY - 1);
}
END_TEST

START_TEST(a_record_that_was_added_during_a_walk_is_kept)
{
    struct chain overtaken = open_bucket(1);
    uint32_t first = intern_item(1);
    uint32_t second = add_item(&overtaken, 1 + BUCKETS);
    ck_assert_uint_eq(intern_item(1), first);
    ck_assert_uint_eq(intern_item(1 + BUCKETS), second);
}
END_TEST

static void add_to_one_bucket(int number)
{
    for (uint32_t i = 0; i < 1000; i++)
        intern_item((i * THREAD_COUNT + number) * BUCKETS);
}

START_TEST(threads_that_add_to_one_bucket_lose_nothing)
{
    fixture_run_threads(add_to_one_bucket);
    ck_assert_uint_eq(walk_to_end(0).steps, 1000 * THREAD_COUNT);
}
END_TEST

START_TEST(a_walk_ends_at_a_cycle_and_at_a_link_out_of_range)
{
    uint32_t index = intern_item(0);
    items[index].next = index;
    struct chain chain = walk_to_end(0);
    ck_assert(chain_is_too_long(&chain));
    items[index].next = CAPACITY;
    ck_assert_uint_eq(walk_to_end(0).steps, 1);
    buckets[0] = UINT32_MAX;
    ck_assert_uint_eq(walk_to_end(0).steps, 0);
}
END_TEST

START_TEST(a_table_can_turn_to_zeros_during_a_walk)
{
    intern_item(0);
    intern_item(BUCKETS);
    struct chain chain = open_bucket(0);
    ck_assert_ptr_nonnull(chain_next(&chain));
    empty_table();
    ck_assert_ptr_null(chain_next(&chain));
    uint32_t index = add_item(&chain, 2 * BUCKETS);
    ck_assert_uint_eq(intern_item(2 * BUCKETS), index);
    ck_assert_uint_eq(walk_to_end(0).steps, 1);
}
END_TEST

START_TEST(tallies_differ_by_table_label_and_line_and_overflow_into_other)
{
    fixture_attach(MAX_MEMORY_FLOOR, TRACER_FD);
    uint32_t first = tally_named(TALLIES_FILES, slice_of("a"));
    ck_assert_uint_ge(first, TALLY_TABLE_COUNT);
    ck_assert_uint_ne(tally_named(TALLIES_REDIS, slice_of("a")), first);
    ck_assert_uint_ne(tally_named(TALLIES_FILES, slice_of("ab")), first);
    ck_assert_uint_ne(tally_at_line(TALLIES_FILES, slice_of("a"), 1), first);
    uint32_t last = 0;
    for (int line = 0; line < (int)TRACES.tallies.capacity; line++)
        last = tally_at_line(TALLIES_FILES, slice_of("b"), line);
    ck_assert_uint_eq(last, TALLIES_FILES);
    ck_assert_uint_eq(tally_named(TALLIES_FILES, slice_of("a")), first);
    ck_assert_uint_ge(tally_named(TALLIES_REDIS, slice_of("get")), TALLY_TABLE_COUNT);
}
END_TEST

START_TEST(a_function_gets_its_own_tally_once_memory_is_no_longer_short)
{
    fixture_attach(MAX_MEMORY_FLOOR, TRACER_FD);
    struct hooked_call call = {.binding = &(struct binding){.import = IMPORT_read}};
    shared()->budget.limit = 0;
    ck_assert_uint_eq(tally_of_function(TALLIES_FD, &call), TALLIES_FD);
    shared()->budget.limit = shared()->budget.full_limit;
    ck_assert_uint_eq(tally_of_function(TALLIES_FD, &call),
                      tally_named(TALLIES_FD, slice_of("read")));
}
END_TEST

static struct block_sample sample_of_weight(uint64_t weight)
{
    return (struct block_sample){.tally = 1, .wipes = control.wipes, .size = 16, .weight = weight};
}

START_TEST(random_blocks_are_found_until_they_are_taken)
{
    fixture_attach(NATIVE_MAX_MEMORY_FLOOR, TRACER_NATIVE);
    static uint64_t weights[4000];
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    for (int i = 1; i < 100000; i++) {
        uint32_t block = g_rand_int(random) % G_N_ELEMENTS(weights);
        uint64_t address = 0x10000 + block * 48ULL;
        if (block_take(address).weight != weights[block])
            ck_abort_msg("block %u at step %d", block, i);
        weights[block] = g_rand_boolean(random) ? i : 0;
        block_keep(address, sample_of_weight(weights[block]));
    }
    ck_assert_uint_le(native_header()->blocks_used, G_N_ELEMENTS(weights));
}
END_TEST

/* As when a reset comes while a thread is inside realloc(). */
START_TEST(a_sample_from_before_a_wipe_is_charged_to_no_later_stack)
{
    fixture_attach(NATIVE_MAX_MEMORY_FLOOR, TRACER_NATIVE);
    block_allocated(0x10000, sample_of_weight(100));
    struct block_sample old = block_take(0x10000), fresh = sample_of_weight(200);
    ck_assert_uint_eq(old.weight, 100);
    fixture_wipe();
    block_count_release(old);
    block_allocated(0x20000, fresh);
    ck_assert_uint_eq(native_tally_at(1)->allocated, 0);
    ck_assert_uint_eq(native_tally_at(1)->released, 0);
    ck_assert_uint_eq(block_take(0x20000).weight, 0);
}
END_TEST

Suite *test_suite(void)
{
    TCase *tests = tcase_create("chain");
    tcase_set_timeout(tests, 60);
    tcase_add_checked_fixture(tests, empty_table, NULL);
    tcase_add_test(tests, random_keys_get_the_indexes_of_a_plain_array);
    tcase_add_test(tests, a_record_that_was_added_during_a_walk_is_kept);
    tcase_add_test(tests, threads_that_add_to_one_bucket_lose_nothing);
    tcase_add_test(tests, a_walk_ends_at_a_cycle_and_at_a_link_out_of_range);
    tcase_add_test(tests, a_table_can_turn_to_zeros_during_a_walk);
    tcase_add_test(tests, tallies_differ_by_table_label_and_line_and_overflow_into_other);
    tcase_add_test(tests, a_function_gets_its_own_tally_once_memory_is_no_longer_short);
    tcase_add_test(tests, random_blocks_are_found_until_they_are_taken);
    tcase_add_test(tests, a_sample_from_before_a_wipe_is_charged_to_no_later_stack);
    Suite *suite = suite_create("agent_chain");
    suite_add_tcase(suite, tests);
    return suite;
}
