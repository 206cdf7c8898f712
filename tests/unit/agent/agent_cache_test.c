#include "fixture.h"

#include "agent/core/cache.h"

#define OBJECTS 64
#define POSITIONS 64

/* The cache reads only the flags of an object, and these have none. */
static uint64_t objects[OBJECTS][5];

static void attach(void)
{
    fixture_attach(MAX_MEMORY_FLOOR * 4, 0);
}

static struct cache_key key_of(uint64_t position, int code, int subject)
{
    return (struct cache_key){position, (VALUE)objects[code], (VALUE)objects[subject]};
}

static void store(uint32_t lane, struct cache_key key, uint32_t value)
{
    cache_store(lane, key, cache_generation(), value);
}

static uint32_t find(uint32_t lane, struct cache_key key)
{
    return cache_find(lane, key, cache_generation());
}

START_TEST(a_hit_needs_the_whole_key_and_the_same_lane)
{
    store(0, key_of(1, 2, 3), 7);
    ck_assert_uint_eq(find(0, key_of(1, 2, 3)), 7);
    ck_assert_uint_eq(find(0, key_of(9, 2, 3)), 0);
    ck_assert_uint_eq(find(0, key_of(1, 9, 3)), 0);
    ck_assert_uint_eq(find(0, key_of(1, 2, 9)), 0);
    ck_assert_uint_eq(find(1, key_of(1, 2, 3)), 0);
    store(0, key_of(1, 2, 3), 8);
    ck_assert_uint_eq(find(0, key_of(1, 2, 3)), 8);
}
END_TEST

/* Keys that differ only in their code have the same hash. */
START_TEST(a_full_set_evicts_one_entry)
{
    for (int code = 0; code <= CACHE_WAYS; code++)
        store(0, key_of(1, code, 9), code + 1);
    int hits = 0;
    for (int code = 0; code < CACHE_WAYS; code++)
        hits += find(0, key_of(1, code, 9)) == code + 1U;
    ck_assert_int_eq(hits, CACHE_WAYS - 1);
    ck_assert_uint_eq(find(0, key_of(1, CACHE_WAYS, 9)), CACHE_WAYS + 1);
}
END_TEST

START_TEST(a_birth_removes_only_the_entries_with_its_address)
{
    store(0, key_of(1, 1, 2), 1);
    store(0, key_of(2, 2, 3), 2);
    store(0, key_of(3, 3, 4), 3);
    cache_note_birth(0, (VALUE)objects[2]);
    cache_note_birth(0, (VALUE)objects[9]);
    ck_assert_uint_eq(find(0, key_of(1, 1, 2)), 0);
    ck_assert_uint_eq(find(0, key_of(2, 2, 3)), 0);
    ck_assert_uint_eq(find(0, key_of(3, 3, 4)), 3);
}
END_TEST

START_TEST(entries_do_not_outlast_a_flush_or_a_reset)
{
    uint32_t before = cache_generation();
    store(0, key_of(1, 1, 1), 1);
    cache_flush();
    cache_store(0, key_of(2, 2, 2), before, 2);
    store(0, key_of(3, 3, 3), 3);
    ck_assert_uint_eq(find(0, key_of(1, 1, 1)), 0);
    ck_assert_uint_eq(find(0, key_of(2, 2, 2)), 0);
    ck_assert_uint_eq(find(0, key_of(3, 3, 3)), 3);
    shared()->window.epoch++;
    ck_assert_uint_eq(find(0, key_of(3, 3, 3)), 0);
}
END_TEST

START_TEST(an_address_that_cannot_be_tracked_is_not_cached)
{
    struct cache_key key = {0};
    for (uint32_t before = cache_generation(); cache_generation() == before;) {
        key.position = key.code += 0x1000;
        store(0, key, 1);
    }
    ck_assert_uint_eq(find(0, key), 0);
    store(0, key, 1);
    ck_assert_uint_eq(find(0, key), 1);
}
END_TEST

/* The cache may forget anything, but must never give what was true of an earlier object. */
static void compare_with_reference(uint32_t lanes)
{
    static struct {
        uint32_t value;
        int stored_at;
    } reference[2][POSITIONS][OBJECTS];
    memset(reference, 0, sizeof(reference));
    int born_at[OBJECTS] = {0}, flushed_at = 0, hits = 0;
    shared()->lanes_used = lanes;
    g_autoptr(GRand) random = g_rand_new_with_seed(lanes);
    for (int step = 1; step < 200000; step++) {
        uint32_t lane = g_rand_int(random) % lanes, choice = g_rand_int(random) % 10000;
        int position = g_rand_int_range(random, 0, POSITIONS), code = position % OBJECTS;
        int subject = g_rand_int_range(random, 0, OBJECTS);
        struct cache_key key = key_of(position, code, subject);
        __auto_type known = &reference[lane][position][subject];
        uint32_t found = find(lane, key);
        if (found &&
            (found != known->value || known->stored_at < MAX(born_at[code], born_at[subject]) ||
             known->stored_at < flushed_at))
            ck_abort_msg("a stale hit at step %d", step);
        hits += found != 0;
        if (choice == 0) {
            cache_flush();
            flushed_at = step;
        } else if (choice < 20) {
            cache_note_birth(lane, (VALUE)objects[subject]);
            born_at[subject] = step;
        } else if (!found) {
            store(lane, key, known->value = step);
            known->stored_at = step;
        }
    }
    ck_assert_int_gt(hits, 5000);
}

START_TEST(random_use_by_one_ractor_gives_no_stale_hit)
{
    compare_with_reference(1);
}
END_TEST

START_TEST(random_use_by_two_ractors_gives_no_stale_hit)
{
    compare_with_reference(2);
}
END_TEST

Suite *test_suite(void)
{
    TCase *tests = tcase_create("cache");
    tcase_set_timeout(tests, 60);
    tcase_add_checked_fixture(tests, attach, NULL);
    tcase_add_test(tests, a_hit_needs_the_whole_key_and_the_same_lane);
    tcase_add_test(tests, a_full_set_evicts_one_entry);
    tcase_add_test(tests, a_birth_removes_only_the_entries_with_its_address);
    tcase_add_test(tests, entries_do_not_outlast_a_flush_or_a_reset);
    tcase_add_test(tests, an_address_that_cannot_be_tracked_is_not_cached);
    tcase_add_test(tests, random_use_by_one_ractor_gives_no_stale_hit);
    tcase_add_test(tests, random_use_by_two_ractors_gives_no_stale_hit);
    Suite *suite = suite_create("agent_cache");
    suite_add_tcase(suite, tests);
    return suite;
}
