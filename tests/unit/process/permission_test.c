#include "process/permission.h"
#include "unit.h"

#define USER .own_uid = 1000
#define OWN_PROCESS USER, .target_uid = 1000, .same_owner = true

static const struct {
    struct permission_facts facts;
    const char *cause;
} cases[] = {
    {{OWN_PROCESS, .tracer = 7, .tracer_name = "gdb", .yama_scope = 1},
     "another tracer, gdb (pid 7)"},
    {{USER, .target_uid = 33}, "another user (uid 33); run memprof as that user or with sudo"},
    /* Under Yama, becoming that user would not be enough. */
    {{USER, .target_uid = 33, .yama_scope = 1}, "another user (uid 33); run memprof with sudo"},
    {{.target_uid = 33}, "lacks the capability CAP_SYS_PTRACE"},
    {{OWN_PROCESS, .target_is_privileged = true}, "lacks the capability CAP_SYS_PTRACE"},
    {{OWN_PROCESS, .yama_scope = 1},
     "Yama allows that only with CAP_SYS_PTRACE (kernel.yama.ptrace_scope is 1)"},
    {{OWN_PROCESS, .yama_scope = 1}, "`memprof allow -- COMMAND`"},
    {{OWN_PROCESS, .files_are_foreign = true, .yama_scope = 1}, "it is not dumpable, as after"},
    {{.same_owner = true, .hides_its_program = true}, "it is not dumpable (unless"},
    {{OWN_PROCESS, .yama_scope = 1, .yama_scope_is_assumed = true}, "cannot be read; if that is 1"},
    {{OWN_PROCESS, .yama_scope = 2}, "ptrace_scope is 2); run memprof with sudo"},
    {{.same_owner = true, .yama_scope = 1, .under_seccomp = true}, "--cap-add SYS_PTRACE"},
    {{OWN_PROCESS, .yama_scope = 3}, "Yama forbids all tracing"},
    {{.has_capability = true, .yama_scope = 3}, "Yama forbids all tracing"},
    {{OWN_PROCESS, .under_seccomp = true}, "memprof's own seccomp filter"},
    {{.target_uid = 33, .has_capability = true, .files_are_closed = true, .under_seccomp = true},
     "CAP_DAC_OVERRIDE"},
    {{OWN_PROCESS}, "SELinux or AppArmor"},
    {{.target_uid = 33, .has_capability = true, .yama_scope = 2}, "SELinux or AppArmor"},
};

START_TEST(names_the_cause)
{
    struct permission_facts facts = cases[_i].facts;
    facts.pid = 42;
    ASSERT_FAILS(permission_explain(&facts), "permission denied to trace process 42: ");
    ASSERT_FAILS(permission_explain(&facts), cases[_i].cause);
}
END_TEST

START_TEST(root_is_not_told_to_use_sudo)
{
    SCOPED(error) error = permission_explain(&(struct permission_facts){.target_uid = 33});
    ck_assert_ptr_null(strstr(error->message, "sudo"));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("permission");
    TCase *tests = tcase_create("all");
    tcase_set_timeout(tests, 60);
    tcase_add_loop_test(tests, names_the_cause, 0, G_N_ELEMENTS(cases));
    tcase_add_test(tests, root_is_not_told_to_use_sudo);
    suite_add_tcase(suite, tests);
    return suite;
}
