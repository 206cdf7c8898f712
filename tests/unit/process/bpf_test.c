/* Compares the evaluator's verdicts with the kernel's, in a child that installs the same filter. */
#include <errno.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "process/bpf.h"
#include "unit.h"

#define STEP(code, k) ((struct sock_filter){code, 0, 0, k})
#define ARGUMENTS offsetof(struct seccomp_data, args)
#define RANDOM_STEPS 24

static void add(GArray *program, struct sock_filter step)
{
    g_array_append_val(program, step);
}

static uint32_t below(GRand *random, uint32_t limit)
{
    return (uint32_t)g_rand_int_range(random, 0, (gint32)limit);
}

static struct sock_filter random_step(GRand *random, uint32_t steps_left)
{
    static const uint16_t operations[] = {BPF_ADD, BPF_SUB, BPF_MUL, BPF_OR, BPF_AND, BPF_XOR};
    static const uint16_t conditions[] = {BPF_JEQ, BPF_JGT, BPF_JGE, BPF_JSET};
    uint16_t source = below(random, 2) ? BPF_X : BPF_K;
    uint16_t load = below(random, 2) ? BPF_LD : BPF_LDX;
    uint32_t value = below(random, 2) ? g_rand_int(random) : below(random, 4);
    uint32_t reach = MIN(steps_left, 3) + 1;
    switch (below(random, 13)) {
    case 0:
        return STEP(BPF_LD | BPF_W | BPF_ABS, ARGUMENTS + 4UL * below(random, 12));
    case 1:
        return STEP(load | (below(random, 2) ? BPF_IMM : BPF_LEN), value);
    case 2:
        return STEP(load | BPF_MEM, below(random, 2));
    case 3:
        return STEP(below(random, 2) ? BPF_ST : BPF_STX, below(random, 2));
    case 4:
        return STEP(BPF_MISC | (below(random, 2) ? BPF_TAX : BPF_TXA), 0);
    case 5:
        return STEP(BPF_ALU | (below(random, 2) ? BPF_LSH : BPF_RSH) | source, value % 32);
    case 6:
        return below(random, 2) ? STEP(BPF_ALU | BPF_NEG, 0) : STEP(BPF_ALU | BPF_DIV, value | 1);
    case 7:
        return STEP(BPF_JMP | BPF_JA, below(random, reach));
    case 8:
    case 9:
        return (struct sock_filter){BPF_JMP | conditions[below(random, 4)] | source,
                                    below(random, reach), below(random, reach), value};
    default:
        return STEP(BPF_ALU | operations[below(random, 6)] | source, value);
    }
}

/* It allows all but getppid, which fails with a number from 1 to 255 that the steps work out. */
static GArray *random_program(GRand *random)
{
    GArray *program = g_array_new(FALSE, FALSE, sizeof(struct sock_filter));
    add(program, STEP(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)));
    add(program, (struct sock_filter){BPF_JMP | BPF_JEQ, 1, 0, SYS_getppid});
    add(program, STEP(BPF_RET, SECCOMP_RET_ALLOW));
    add(program, STEP(BPF_ST, 0));
    add(program, STEP(BPF_ST, 1));
    for (uint32_t left = RANDOM_STEPS; left-- > 0;)
        add(program, random_step(random, left));
    add(program, STEP(BPF_ALU | BPF_MUL, 0x9e3779b1));
    add(program, STEP(BPF_ALU | BPF_RSH, 24));
    add(program, STEP(BPF_ALU | BPF_OR, SECCOMP_RET_ERRNO | 1));
    add(program, STEP(BPF_RET | BPF_A, 0));
    return program;
}

static int errno_from_kernel(const GArray *program, const __u64 *with)
{
    pid_t child = fork();
    if (child == 0) {
        struct sock_fprog filter = {program->len, (struct sock_filter *)program->data};
        if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
            prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) != 0)
            _exit(0);
        syscall(SYS_getppid, with[0], with[1], with[2], with[3], with[4], with[5]);
        _exit(errno);
    }
    int status = 0;
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    return WEXITSTATUS(status);
}

START_TEST(random_programs_agree_with_the_kernel)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int i = 0; i < 300; i++) {
        g_autoptr(GArray) program = random_program(random);
        struct seccomp_data call = {.nr = SYS_getppid};
        for (size_t at = 0; at < G_N_ELEMENTS(call.args); at++)
            call.args[at] = (uint64_t)g_rand_int(random) << 32 | below(random, 4);
        ck_assert_uint_eq(bpf_evaluate((struct sock_filter *)program->data, program->len, &call),
                          SECCOMP_RET_ERRNO | errno_from_kernel(program, call.args));
    }
}
END_TEST

START_TEST(what_the_kernel_rejects_or_aborts_is_a_kill)
{
    const struct sock_filter bad[] = {
        STEP(BPF_LD | BPF_W | BPF_ABS, sizeof(struct seccomp_data)),
        STEP(BPF_LD | BPF_W | BPF_IND, 0),
        STEP(BPF_LD | BPF_MEM, BPF_MEMWORDS),
        STEP(BPF_ST, BPF_MEMWORDS),
        STEP(BPF_ALU | BPF_DIV | BPF_X, 1),
        STEP(BPF_ALU | BPF_MOD, 2),
        STEP(BPF_JMP | BPF_JA, 1),
        STEP(BPF_JMP | BPF_JA, UINT32_MAX),
    };
    for (size_t i = 0; i < G_N_ELEMENTS(bad); i++) {
        struct sock_filter program[] = {bad[i], STEP(BPF_RET, SECCOMP_RET_ALLOW)};
        ck_assert_uint_eq(bpf_evaluate(program, 2, &(struct seccomp_data){0}),
                          SECCOMP_RET_KILL_PROCESS);
    }
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("bpf");
    TCase *tests = tcase_create("bpf");
    tcase_set_timeout(tests, 60);
    tcase_add_test(tests, random_programs_agree_with_the_kernel);
    tcase_add_test(tests, what_the_kernel_rejects_or_aborts_is_a_kill);
    suite_add_tcase(suite, tests);
    return suite;
}
