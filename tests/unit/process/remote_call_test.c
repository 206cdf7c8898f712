/* Holds and routines against a process that does not run what it was given. */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "process/memory.h"
#include "process/remote_call.h"
#include "unit.h"

#define UNTOUCHED_STATUS 7

static char *const victim_command[] = {(char[]){VICTIM}, NULL};

static struct {
    pid_t pid;
    int input, output;
    uint8_t *code;
    struct process *process;
} victim;

static void await_victim(void)
{
    ck_assert_int_eq(read(victim.output, &(char){0}, 1), 1);
}

/* The victim is a copy of this process, which becomes victim.c at the first byte of input. */
static void start_victim(void)
{
    int input[2], output[2];
    ck_assert(pipe2(input, O_CLOEXEC) == 0 && pipe2(output, O_CLOEXEC) == 0);
    victim.code = mmap(NULL, PAGE_BYTES, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    victim.pid = fork();
    if (victim.pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        personality(ADDR_NO_RANDOMIZE);
        dup2(input[0], STDIN_FILENO);
        dup2(output[1], STDOUT_FILENO);
        close(input[1]);
        if (write(STDOUT_FILENO, "", 1) == 1 && read(STDIN_FILENO, &(char){0}, 1) == 1)
            execv(victim_command[0], victim_command);
        _exit(UNTOUCHED_STATUS);
    }
    victim.input = input[1];
    victim.output = output[0];
    close(output[1]);
    await_victim();
    ASSERT_OK(process_open(victim.pid, &victim.process));
}

static void forget_victim(void)
{
    process_destroy(victim.process);
}

static void ask_for_exec(void)
{
    ck_assert_int_eq(write(victim.input, "", 1), 1);
}

static void assert_exits_untouched(void)
{
    close(victim.input);
    /* The tracer's thread may still be exiting, so a stop can be reported first. */
    int status;
    do
        ck_assert_int_eq(waitpid(victim.pid, &status, 0), victim.pid);
    while (WIFSTOPPED(status));
    ck_assert_int_eq(status, W_EXITCODE(UNTOUCHED_STATUS, 0));
}

static struct error *hold_victim(hold_work_fn *work, void *context)
{
    return hold_run(victim.process, work, context, &(uint64_t){0});
}

enum tampering {
    NONE,
    OTHER_CALL,
    OTHER_ARGUMENT,
    OTHER_ADDRESS,
    OTHER_ARCHITECTURE,
    EXEC,
};

struct experiment {
    enum tampering tampering;
    const struct hold *hold;
    int results;
};

/* In i386's numbering, the second is mkdir(NULL). */
static const struct remote_call calls[] = {REMOTE_CALL(getppid, 0), REMOTE_CALL(getpid, 0)};

/* Rewrites the second call while the thread waits after the first, as an accomplice could. */
static void tamper(void *context, size_t index, G_GNUC_UNUSED int64_t result)
{
    struct experiment *experiment = context;
    experiment->results++;
    if (index != 0)
        return;
    struct remote_call changed[] = {calls[0], calls[1]};
    if (experiment->tampering == OTHER_CALL)
        changed[1].number = SYS_gettid;
    if (experiment->tampering == OTHER_ARGUMENT)
        changed[1].arguments[5] = 1;
    /* Copying the result adds an instruction between the calls. */
    changed[0].keeps_result = experiment->tampering == OTHER_ADDRESS;
    if (experiment->tampering == EXEC)
        changed[1] = (struct remote_call)REMOTE_CALL(execve, (uint64_t)victim_command[0],
                                                     (uint64_t)victim_command);
    const struct held_thread *thread = hold_runner(experiment->hold);
    g_autoptr(GByteArray) code = g_bytes_unref_to_array(
        routine_assemble(changed, 2, 2, &thread->registers, thread->blocked));
    if (experiment->tampering == OTHER_ARCHITECTURE)
        memcpy(code->data + routine_call_end(calls, 1) - 2, (uint8_t[]){0xcd, 0x80}, 2);
    ASSERT_OK(process_write(victim.process, (uint64_t)victim.code, code->data, code->len));
}

static struct error *run_calls(struct hold *hold, void *context)
{
    ((struct experiment *)context)->hold = hold;
    return routine_run(hold, &(struct routine){calls, G_N_ELEMENTS(calls), tamper, context},
                       (uint64_t)victim.code);
}

START_TEST(an_unchanged_routine_runs)
{
    struct experiment experiment = {.tampering = NONE};
    ASSERT_OK(hold_victim(run_calls, &experiment));
    ck_assert_int_eq(experiment.results, 2);
    assert_exits_untouched();
}

START_TEST(a_changed_call_is_refused_and_the_thread_is_left_alone)
{
    struct experiment experiment = {.tampering = (enum tampering)_i};
    SCOPED(error) error = hold_victim(run_calls, &experiment);
    ck_assert_ptr_nonnull(error);
    ck_assert_int_eq(experiment.results, 1);
    if (_i < OTHER_ARCHITECTURE)
        ck_assert_ptr_nonnull(strstr(error->message, "did not make the getpid call"));
    /* A kernel that runs no 32-bit programs answers `int 0x80` with SIGSEGV. */
    if (_i != OTHER_ARCHITECTURE || !strstr(error->message, "got signal"))
        assert_exits_untouched();
}

static struct error *write_after_exec(struct hold *hold, void *stop)
{
    const struct held_thread *thread = hold_runner(hold);
    ask_for_exec();
    ptrace(PTRACE_CONT, thread->id, NULL, NULL);
    /* This waits for the stop itself, where hold_wait() may see the new program first. */
    waitid(P_PID, (id_t)thread->id, &(siginfo_t){0}, WSTOPPED | WNOWAIT | __WALL);
    *(enum thread_stop *)stop = hold_wait(hold, thread->id, &(int){0});
    return hold_set_registers(hold, thread, &thread->registers);
}

START_TEST(an_exec_during_a_hold_ends_it)
{
    enum thread_stop stop = STOP_NOT_YET;
    ASSERT_FAILS(hold_victim(write_after_exec, &stop), "started another program");
    ck_assert_int_eq(stop, STOP_EXEC);
    assert_exits_untouched();
}

static struct error *do_nothing(G_GNUC_UNUSED struct hold *hold, G_GNUC_UNUSED void *context)
{
    return NULL;
}

/* Without address randomisation, both programs have the same auxiliary vector. */
START_TEST(a_new_program_that_looks_like_the_old_is_not_held)
{
    ask_for_exec();
    await_victim();
    forget_victim();
    ASSERT_OK(process_open(victim.pid, &victim.process));
    ASSERT_OK(hold_victim(do_nothing, NULL));
    ask_for_exec();
    await_victim();
    ASSERT_FAILS(hold_victim(do_nothing, NULL), "started another program");
    assert_exits_untouched();
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("remote_call");
    TCase *tests = tcase_create("all");
    tcase_set_timeout(tests, 30);
    tcase_add_checked_fixture(tests, start_victim, forget_victim);
    tcase_add_test(tests, an_unchanged_routine_runs);
    tcase_add_loop_test(tests, a_changed_call_is_refused_and_the_thread_is_left_alone, OTHER_CALL,
                        EXEC + 1);
    tcase_add_test(tests, an_exec_during_a_hold_ends_it);
    tcase_add_test(tests, a_new_program_that_looks_like_the_old_is_not_held);
    suite_add_tcase(suite, tests);
    return suite;
}
