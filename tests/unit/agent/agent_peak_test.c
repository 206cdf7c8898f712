#include "tables/buffers.h"

#include "fixture.h"

#include "agent/buffers/peak.h"

#define ROWS 7
#define BLOCKS 300

static uint32_t rows[ROWS];

static void make_rows(void)
{
    for (uint32_t i = 0; i < ROWS; i++)
        rows[i] =
            intern_exact_row((struct agent_row){.site = i + 1, .epoch = shared()->window.epoch}, 0);
}

static void attach(void)
{
    fixture_attach(MAX_MEMORY_FLOOR * 16, TRACER_BUFFERS);
    make_rows();
}

static uint64_t address_of(uint32_t block)
{
    return 0x10000 + block * 0x8010ULL;
}

static void follow(uint32_t block, uint32_t row, uint64_t bytes)
{
    buffer_follow(address_of(block),
                  (struct block_sample){tally_of_row(rows[row]), control.wipes, bytes, bytes});
}

/* As the host reads it. */
static struct row_bytes decoded(uint32_t row)
{
    g_autoptr(GArray) tallies = g_array_new(FALSE, FALSE, sizeof(struct buffer_tally));
    g_array_append_vals(tallies, buffer_tally_at(0), shared()->buffers.tallies_used + 1);
    return buffers_of_row(&(struct buffers_copy){shared()->buffers, tallies}, rows[row],
                          row_at(rows[row]), *sums_at(rows[row]));
}

START_TEST(each_row_has_what_it_held_at_the_highest_total)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    uint64_t sizes[BLOCKS] = {0}, live[ROWS] = {0}, at_peak[ROWS] = {0}, total = 0, peak = 0;
    for (int step = 0; step < 20000; step++) {
        uint32_t block = g_rand_int(random) % BLOCKS, row = block % ROWS;
        if (sizes[block] && buffer_release(address_of(block)).weight != sizes[block])
            ck_abort_msg("block %u at step %d", block, step);
        uint64_t size = sizes[block] ? 0 : 1 + g_rand_int(random) % 100000;
        follow(block, row, size);
        live[row] += size - sizes[block];
        total += size - sizes[block];
        sizes[block] = size;
        if (total > peak) {
            peak = total;
            memcpy(at_peak, live, sizeof(live));
        }
        struct row_bytes bytes = decoded(step % ROWS);
        if (bytes.live != live[step % ROWS] || bytes.at_peak != at_peak[step % ROWS])
            ck_abort_msg("row %d at step %d", step % ROWS, step);
    }
    ck_assert_uint_eq(buffers_peak(shared()).bytes, peak);
    ck_assert_uint_eq(buffers_peak(shared()).live, total);
}
END_TEST

START_TEST(a_reset_forgets_the_peak_and_the_buffers_from_before_it)
{
    follow(0, 0, 5000);
    shared()->window.epoch++;
    ck_assert_uint_eq(buffers_peak(shared()).bytes, 0);
    make_rows();
    follow(1, 0, 300);
    ck_assert_uint_eq(buffer_release(address_of(0)).weight, 0);
    ck_assert_uint_eq(buffers_peak(shared()).live, 300);
    ck_assert_uint_eq(buffers_peak(shared()).bytes, 300);
}
END_TEST

START_TEST(a_buffer_without_room_makes_the_peak_partial)
{
    follow(0, 0, 5000);
    ck_assert(!buffers_peak(shared()).is_partial);
    shared()->budget.limit = 0;
    follow(1, 1, 7000);
    ck_assert(buffers_peak(shared()).is_partial);
    ck_assert_uint_eq(buffers_peak(shared()).bytes, 5000);
}
END_TEST

static void follow_and_release(int thread)
{
    for (uint32_t i = 0; i < 20000; i++) {
        uint32_t block = (uint32_t)thread * BLOCKS + i % BLOCKS;
        follow(block, i % ROWS, 10);
        buffer_release(address_of(block));
    }
}

START_TEST(threads_leave_nothing_live)
{
    fixture_run_threads(follow_and_release);
    ck_assert_uint_eq(shared()->buffers.live, 0);
    ck_assert_uint_le(shared()->buffers.peak, 10ULL * THREAD_COUNT);
    for (uint32_t row = 0; row < ROWS; row++)
        ck_assert_uint_eq(buffer_tally_at(tally_of_row(rows[row]))->live, 0);
}
END_TEST

Suite *test_suite(void)
{
    TCase *tests = tcase_create("peak");
    tcase_set_timeout(tests, 60);
    tcase_add_checked_fixture(tests, attach, NULL);
    tcase_add_test(tests, each_row_has_what_it_held_at_the_highest_total);
    tcase_add_test(tests, a_reset_forgets_the_peak_and_the_buffers_from_before_it);
    tcase_add_test(tests, a_buffer_without_room_makes_the_peak_partial);
    tcase_add_test(tests, threads_leave_nothing_live);
    Suite *suite = suite_create("agent_peak");
    suite_add_tcase(suite, tests);
    return suite;
}
