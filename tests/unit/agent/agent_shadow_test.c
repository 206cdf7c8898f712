#include "fixture.h"

#include "agent/core/shadow.h"

#define GRANULE (1ULL << SHADOW_GRANULE_BITS)
#define HEAP 0x7f0000000000ULL
#define SLOT 40

static void attach(void)
{
    fixture_attach(MAX_MEMORY_FLOOR * 4, 0);
}

/* A heap page's first slot can be at any multiple of 8, and slots straddle the granules. */
START_TEST(neighbouring_slots_have_their_own_entries_across_granules)
{
    for (uint64_t start = HEAP; start < HEAP + SLOT; start += 8) {
        uint32_t count = 3 * GRANULE / SLOT;
        for (uint32_t i = 0; i < count; i++)
            shadow_set(start + i * (uint64_t)SLOT, i + 1);
        for (uint32_t i = 0; i < count; i++)
            ck_assert_uint_eq(shadow_get(start + i * (uint64_t)SLOT), i + 1);
    }
    ck_assert_uint_eq(shared()->chunks_used, 3);
}
END_TEST

START_TEST(an_unrecorded_object_erases_its_slot_and_takes_no_chunk)
{
    ck_assert_uint_eq(shadow_set(HEAP, 0), HEAP);
    ck_assert_uint_eq(shared()->chunks_used, 0);
    shadow_set(HEAP, 5);
    shadow_set(HEAP, 0);
    ck_assert_uint_eq(shadow_get(HEAP), 0);
}
END_TEST

START_TEST(random_objects_in_colliding_granules_match_a_plain_array)
{
    enum {
        GRANULES = 200,
        SLOTS = 16
    };
    static uint32_t rows[GRANULES][SLOTS];
    uint64_t same_place = (GEOMETRY.directory_mask + 1ULL) * GRANULE;
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (uint32_t step = 1; step < 50000; step++) {
        uint64_t granule = g_rand_int(random) % GRANULES, slot = g_rand_int(random) % SLOTS;
        VALUE object = HEAP + granule * same_place + slot * SLOT;
        if (shadow_get(object) != rows[granule][slot])
            ck_abort_msg("step %u", step);
        rows[granule][slot] = g_rand_boolean(random) ? step : 0;
        shadow_set(object, rows[granule][slot]);
    }
    ck_assert_uint_eq(shared()->chunks_used, GRANULES);
    ck_assert_uint_eq(shared()->totals.untracked, 0);
}
END_TEST

START_TEST(random_objects_that_share_bits_of_a_sparse_shadow_match_a_plain_array)
{
    enum {
        ALIASES = 8,
        SLOTS = 16
    };
    static uint32_t rows[ALIASES][SLOTS];
    control.sample = SPARSE_SHADOW_SAMPLE;
    uint64_t same_bit = sparse_bit_count(GEOMETRY.directory_mask) * MIN_SLOT_SIZE;
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (uint32_t step = 1; step < 50000; step++) {
        uint64_t alias = g_rand_int(random) % ALIASES, slot = g_rand_int(random) % SLOTS;
        VALUE object = HEAP + alias * same_bit + slot * SLOT;
        bool is_used = false;
        for (int other = 0; other < ALIASES; other++)
            is_used |= rows[other][slot] != 0;
        if (shadow_get(object) != rows[alias][slot] || shadow_is_watched(object) != is_used)
            ck_abort_msg("step %u", step);
        rows[alias][slot] = g_rand_int(random) % 8 ? 0 : step;
        shadow_set(object, rows[alias][slot]);
    }
    /* Vacant records are used again. */
    ck_assert_uint_lt(shared()->chunks_used, ALIASES * SLOTS / 2);
    ck_assert_uint_eq(shared()->totals.untracked, 0);
}
END_TEST

START_TEST(objects_without_room_are_counted_and_known_granules_still_work)
{
    uint32_t count = GEOMETRY.chunk_capacity + 10, found = 0;
    for (uint32_t i = 0; i < count; i++)
        shadow_set(HEAP + i * GRANULE, 1);
    for (uint32_t i = 0; i < count; i++)
        found += shadow_get(HEAP + i * GRANULE);
    ck_assert_uint_lt(found, count);
    ck_assert_uint_eq(shared()->totals.untracked, count - found);
    ck_assert_uint_le(shared()->budget.used, shared()->budget.limit);
    shadow_set(HEAP + SLOT, 2);
    ck_assert_uint_eq(shadow_get(HEAP + SLOT), 2);
}
END_TEST

START_TEST(a_full_directory_ends_the_search)
{
    for (uint64_t i = 0; i <= GEOMETRY.directory_mask; i++)
        ((uint64_t *)GEOMETRY.directory)[i] = (i + 1) << SHADOW_CHUNK_BITS | 1;
    shadow_set(HEAP, 1);
    ck_assert_uint_eq(shared()->totals.untracked, 1);
    ck_assert_uint_eq(shared()->chunks_used, 0);
}
END_TEST

#define SHARED_GRANULES 400

static void set_own_slots(int number)
{
    for (uint64_t i = 0; i < SHARED_GRANULES; i++)
        shadow_set(HEAP + i * GRANULE + (uint64_t)number * SLOT, number + 1);
}

START_TEST(threads_that_enter_a_granule_at_once_share_its_chunk)
{
    fixture_run_threads(set_own_slots);
    for (uint64_t i = 0; i < SHARED_GRANULES; i++) {
        for (uint64_t number = 0; number < THREAD_COUNT; number++)
            ck_assert_uint_eq(shadow_get(HEAP + i * GRANULE + number * SLOT), number + 1);
    }
}
END_TEST

Suite *test_suite(void)
{
    TCase *tests = tcase_create("shadow");
    tcase_set_timeout(tests, 60);
    tcase_add_checked_fixture(tests, attach, NULL);
    tcase_add_test(tests, neighbouring_slots_have_their_own_entries_across_granules);
    tcase_add_test(tests, an_unrecorded_object_erases_its_slot_and_takes_no_chunk);
    tcase_add_test(tests, random_objects_in_colliding_granules_match_a_plain_array);
    tcase_add_test(tests, random_objects_that_share_bits_of_a_sparse_shadow_match_a_plain_array);
    tcase_add_test(tests, objects_without_room_are_counted_and_known_granules_still_work);
    tcase_add_test(tests, a_full_directory_ends_the_search);
    tcase_add_test(tests, threads_that_enter_a_granule_at_once_share_its_chunk);
    Suite *suite = suite_create("agent_shadow");
    suite_add_tcase(suite, tests);
    return suite;
}
