#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "debuginfo/isolate.h"
#include "scratch.h"

#define MEMORY_LIMIT ((size_t)64 << 20)
#define MORE_THAN_A_PIPE_HOLDS ((size_t)1 << 20)

static struct isolated_job job_of(void (*function)(void *, void *), size_t result_size)
{
    return (struct isolated_job){function, NULL, result_size, SECONDS(30), MEMORY_LIMIT};
}

static void fill(G_GNUC_UNUSED void *context, void *result)
{
    memset(result, 'x', MORE_THAN_A_PIPE_HOLDS);
}

static void crash(G_GNUC_UNUSED void *context, G_GNUC_UNUSED void *result)
{
    abort();
}

static void hang(G_GNUC_UNUSED void *context, G_GNUC_UNUSED void *result)
{
    for (;;)
        pause();
}

static bool can_map(size_t size)
{
    return mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED;
}

static void map_memory(G_GNUC_UNUSED void *context, void *result)
{
    bool *mapped = result;
    mapped[0] = can_map(MEMORY_LIMIT / 2);
    mapped[1] = can_map(MEMORY_LIMIT);
}

static void assert_no_children(void)
{
    ck_assert(waitpid(-1, NULL, WNOHANG) < 0 && errno == ECHILD);
}

START_TEST(a_large_result_comes_back_whole)
{
    g_autofree char *result = g_malloc0(MORE_THAN_A_PIPE_HOLDS + 1);
    struct isolated_job job = job_of(fill, MORE_THAN_A_PIPE_HOLDS);
    ASSERT_OK(isolate_run(&job, result));
    ck_assert_uint_eq(strspn(result, "x"), MORE_THAN_A_PIPE_HOLDS);
    assert_no_children();
}

START_TEST(a_crash_is_an_error_and_other_children_are_left_alone)
{
    pid_t other = fork();
    if (other == 0)
        _exit(7);
    siginfo_t exited;
    ck_assert_int_eq(waitid(P_PID, (id_t)other, &exited, WEXITED | WNOWAIT), 0);

    struct isolated_job job = job_of(crash, 1);
    ASSERT_FAILS(isolate_run(&job, &(char){0}), "crashed (Aborted)");
    int status;
    ck_assert_int_eq(waitpid(other, &status, 0), other);
    ck_assert_int_eq(WEXITSTATUS(status), 7);
    assert_no_children();
}

START_TEST(a_job_that_never_ends_is_killed)
{
    struct isolated_job job = job_of(hang, 1);
    job.time_limit = MILLISECONDS(10);
    ASSERT_FAILS(isolate_run(&job, &(char){0}), "took too long");
    assert_no_children();
}

START_TEST(only_the_job_has_its_memory_limited)
{
    bool mapped[2] = {false, false};
    struct isolated_job job = job_of(map_memory, sizeof(mapped));
    ASSERT_OK(isolate_run(&job, mapped));
    ck_assert(mapped[0]);
    ck_assert_int_eq(mapped[1], !ISOLATE_LIMITS_MEMORY);
    ck_assert(can_map(2 * MEMORY_LIMIT));
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("isolate");
    TCase *tests = scratch_case(suite);
    tcase_add_test(tests, a_large_result_comes_back_whole);
    tcase_add_test(tests, a_crash_is_an_error_and_other_children_are_left_alone);
    tcase_add_test(tests, a_job_that_never_ends_is_killed);
    tcase_add_test(tests, only_the_job_has_its_memory_limited);
    return suite;
}
