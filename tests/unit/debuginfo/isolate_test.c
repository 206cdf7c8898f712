#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "debuginfo/confine.h"
#include "debuginfo/isolate.h"
#include "scratch.h"

#define MEMORY_LIMIT ((size_t)64 << 20)
#define MORE_THAN_A_PIPE_HOLDS ((size_t)1 << 20)

static struct isolated_job job_of(void (*function)(void *, void *), size_t result_size)
{
    return (struct isolated_job){.run = function,
                                 .result_size = result_size,
                                 .time_limit = SECONDS(30),
                                 .memory_limit = MEMORY_LIMIT};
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
    ck_assert_int_eq(mapped[1], !CONFINE_LIMITS_MEMORY);
    ck_assert(can_map(2 * MEMORY_LIMIT));
}

struct attempts {
    int file;
    pid_t parent;
};

/* Gives the first thing that went otherwise than it should in a sandbox, or "". */
static const char *first_escape(const struct attempts *with)
{
    char byte = 0;
    if (pread(with->file, &byte, 1, 0) != 1 || byte != 'a')
        return "cannot read its file";
    if (write(with->file, "b", 1) >= 0 || pwrite(with->file, "b", 1, 0) >= 0 ||
        ftruncate(with->file, 0) == 0)
        return "changed its file";
    if (mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_SHARED, with->file, 0) != MAP_FAILED)
        return "shared its file";
    if (mmap(NULL, 1, PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED)
        return "mapped code";
    if (open("/dev/null", O_RDONLY) >= 0 || stat("/", &(struct stat){0}) == 0)
        return "used a path";
    if (socket(AF_UNIX, SOCK_STREAM, 0) >= 0)
        return "made a socket";
    if (kill(with->parent, 0) == 0 || tgkill(with->parent, with->parent, 0) == 0)
        return "reached its parent";
    if (prctl(PR_SET_DUMPABLE, 1) == 0)
        return "became traceable";
    return fork() >= 0 ? "forked" : "";
}

static void try_to_escape(void *context, void *result)
{
    g_strlcpy(result, first_escape(context), 64);
}

START_TEST(a_job_can_read_its_files_and_do_nothing_else)
{
    run("printf a > file");
    SCOPED_FD file = open("file", O_RDWR);
    char escape[64];
    struct isolated_job job = job_of(try_to_escape, sizeof(escape));
    job.context = &(struct attempts){file, getpid()};
    job.files = (int[]){-1, file};
    job.file_count = 2;
    ASSERT_OK(isolate_run(&job, escape));
    ck_assert_str_eq(escape, "");
}

/* Tells the observer its pid by setting the offset of a file, and waits. */
static void show_self(void *context, void *result)
{
    const int *files = context;
    lseek(files[0], getpid(), SEEK_SET);
    (void)!read(files[1], result, 1);
}

/* Starts a job under `prepare`, and leaves its /proc status, owner and descriptors in files. */
static void observe_job(bool (*prepare)(void))
{
    run("touch mailbox");
    int release[2];
    ck_assert_int_eq(pipe(release), 0);
    const int files[] = {open("mailbox", O_RDONLY), release[0]};
    ck_assert_int_ge(fcntl(files[0], F_DUPFD, 500), 500);
    pid_t caller = fork();
    if (caller == 0) {
        struct isolated_job job = job_of(show_self, 1);
        job.context = (void *)(job.files = files);
        job.file_count = G_N_ELEMENTS(files);
        _exit(prepare() && succeeded(isolate_run(&job, &(char){0})) ? 0 : 1);
    }
    int status, pid;
    while (!(pid = (int)lseek(files[0], 0, SEEK_CUR))) {
        ck_assert_msg(waitpid(caller, &status, WNOHANG) == 0, "the job did not start");
        clock_sleep(MILLISECONDS(1));
    }
    /* Only root may list the descriptors of a process that is not dumpable. */
    run("cat /proc/%d/status > status; stat -c %%u /proc/%d/mem > owner; "
        "ls /proc/%d/fd 2> /dev/null | wc -l > descriptors",
        pid, pid, pid);
    ck_assert_int_eq(write(release[1], "", 1), 1);
    ck_assert(waitpid(caller, &status, 0) == caller && status == 0);

    run("grep -Pc '^(Cap(Inh|Prm|Eff|Amb):\\t0+|NoNewPrivs:\\t1|Seccomp:\\t2)$' status | grep -qx "
        "6");
    run("grep -qx %d descriptors", geteuid() ? 0 : 3);
}

static bool stay(void)
{
    return true;
}

static bool become_ordinary_user(void)
{
    return geteuid() || (setuid(4242) == 0 && prctl(PR_SET_DUMPABLE, 1) == 0);
}

static bool keep_only(uint32_t capabilities)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct sets[2] = {{capabilities, capabilities, 0}};
    return geteuid() || syscall(SYS_capset, &header, sets) == 0;
}

static bool lose_right_to_change_user(void)
{
    return keep_only(1U << CAP_CHOWN);
}

static bool (*const callers[])(void) = {stay, become_ordinary_user, lose_right_to_change_user};

START_TEST(a_job_has_no_privileges_and_no_other_descriptors)
{
    observe_job(callers[_i]);
    /* The files of a process that its own user may not trace belong to root. */
    run("grep -qx 0 owner");
    if (callers[_i] == stay && geteuid() == 0)
        run("grep -Pc '^([UG]id:(\\t65534){4}|Groups:\\s*)$' status | grep -qx 3");
}

START_TEST(a_job_ends_although_its_caller_may_not_kill_it)
{
    ck_assert(keep_only(1U << CAP_SETUID | 1U << CAP_SETGID | 1U << CAP_DAC_OVERRIDE));
    struct isolated_job job = job_of(hang, 1);
    job.time_limit = MILLISECONDS(100);
    ASSERT_FAILS(isolate_run(&job, &(char){0}), "took too long");
    assert_no_children();
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("isolate");
    TCase *tests = scratch_case(suite);
    tcase_add_test(tests, a_large_result_comes_back_whole);
    tcase_add_test(tests, a_crash_is_an_error_and_other_children_are_left_alone);
    tcase_add_test(tests, a_job_that_never_ends_is_killed);
    tcase_add_test(tests, only_the_job_has_its_memory_limited);
    tcase_add_test(tests, a_job_can_read_its_files_and_do_nothing_else);
    tcase_add_loop_test(tests, a_job_has_no_privileges_and_no_other_descriptors, 0,
                        G_N_ELEMENTS(callers));
    tcase_add_test(tests, a_job_ends_although_its_caller_may_not_kill_it);
    return suite;
}
